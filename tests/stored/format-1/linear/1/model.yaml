# A version never changes. To change `settings`, edit a copy of this file and run
#   whyserve model configure NAME --settings COPY
format_version: 1
source: Ridge pipeline
settings:
  threshold: null
  positive_class: null
  adverse: null
  background: 100
  groups: {}
  display_names: {}
  reason_codes: {}
family: linear
task: regression
labels:
- '0'
label_type: int
link: identity
link_slope: 1.0
exact_trees: false
reference_rows: 30
background_rows: 30
columns:
- name: age
  kind: number
- name: city
  kind: text
  categories:
  - Lima
  - Oslo
  - Pune
  - São Paulo
  accepts_missing: true
- name: income
  kind: number
  accepts_missing: true
- name: floor
  kind: number
- name: owner
  kind: boolean
files:
  weights.safetensors: 9ef5519c0e9d474d7f779d7afbeb124360135432006336d3336b77b75dd49bfe
  reference.safetensors: 19d41ca7de5627bbea9bda726bbfdd4b0fa688b90d1f808a1b774e36f81b7120
digest: 'a4b1bb71755e3e32188bb04ed148cf60e3a43e56a637493fb75ee4381c812b3c'
