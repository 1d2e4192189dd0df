# A version never changes. To change `settings`, edit a copy of this file and run
#   whyserve model configure NAME --settings COPY
format_version: 1
source: LGBMClassifier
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
- 'no'
- 'yes'
label_type: str
link: sigmoid
link_slope: 1.0
exact_trees: true
reference_rows: 30
background_rows: 30
columns:
- name: age
  kind: number
  accepts_missing: true
- name: city
  kind: text
  categories:
  - Lima
  - Oslo
  - Pune
  - São Paulo
  accepts_missing: true
  accepts_unseen: true
- name: income
  kind: number
  accepts_missing: true
- name: floor
  kind: number
  accepts_missing: true
- name: owner
  kind: boolean
  accepts_missing: true
files:
  weights.safetensors: 7b46f26866208983023a56c5800ebb7af647e3b19ad8bae18873218fe6f1dcc0
  reference.safetensors: 19d41ca7de5627bbea9bda726bbfdd4b0fa688b90d1f808a1b774e36f81b7120
digest: '02946021f789b244335e8bc361e083c3bdce83eaec000372eff7d5ca3ee7e199'
