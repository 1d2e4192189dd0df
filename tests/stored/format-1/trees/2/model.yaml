# A version never changes. To change `settings`, edit a copy of this file and run
#   whyserve model configure NAME --settings COPY
format_version: 1
source: LGBMClassifier
settings:
  threshold: 0.7
  positive_class: 'yes'
  adverse: 'no'
  background: given
  groups:
    home:
    - floor
    - owner
  display_names:
    age: Age
  reason_codes:
    income:
      code: R1
      text: Low income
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
background_rows: 5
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
  reference.safetensors: 3c63af0af3ee5b1f178239fb50d577acd5364b2a86d3e614f180929874ad1db7
digest: 'b18376e335e4dfd99b2ab1e404ac00c82846529b592a006c9db11dc448f88c27'
