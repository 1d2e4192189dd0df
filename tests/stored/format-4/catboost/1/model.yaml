# A version never changes. To change `settings`, edit a copy of this file and run
#   whyserve model configure NAME --settings COPY
format_version: 4
source: CatBoostClassifier
settings:
  threshold: null
  positive_class: null
  adverse: null
  background: 100
  groups: {}
  display_names: {}
  reason_codes: {}
family: trees
task: binary
labels:
- '0'
- '1'
label_type: int
link: sigmoid
link_slope: 1.0
exact_trees: false
reference_rows: 60
background_rows: 60
columns:
- name: age
  kind: number
  accepts_missing: true
- name: city
  kind: text
  categories:
  - Pune
  - São Paulo
  - Lima
  - Oslo
- name: floor
  kind: number
  levels:
  - 1.0
  - 2.0
  - 3.0
  - 4.0
- name: owner
  kind: text
  categories:
  - own
  - rent
files:
  weights.safetensors: d4251143bf330cbd6e2301b856c7c20ab5350988ce039675ec35cd83fed9d2e4
  reference.safetensors: 7cbf03db84d89157e1ea637110fe0c5eca76a13ab227fd02c7f1bd470b7698ce
digest: '22c27ce65d668e4a080b40619e38a21318272e1cd2b00a107be474ec462031ec'
