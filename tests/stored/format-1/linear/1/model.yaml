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
  weights.safetensors: d9ec630e6cf44fa1492490e2580e50612b04075274457d9681dcf34c60ed78a5
  reference.safetensors: 19d41ca7de5627bbea9bda726bbfdd4b0fa688b90d1f808a1b774e36f81b7120
digest: 'e49ed53734f76b7d028c591bc2fcdb3efacb673cc9b6ca379f3634c099263bc7'
