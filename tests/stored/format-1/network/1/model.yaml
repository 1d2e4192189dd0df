# A version never changes. To change `settings`, edit a copy of this file and run
#   whyserve model configure NAME --settings COPY
format_version: 1
source: MLPClassifier pipeline
settings:
  threshold: null
  positive_class: null
  adverse: null
  background: 100
  groups: {}
  display_names: {}
  reason_codes: {}
family: onnx
task: multiclass
labels:
- '0'
- '1'
- '2'
label_type: int
link: softmax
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
- name: income
  kind: number
- name: floor
  kind: number
  levels:
  - 1.0
  - 2.0
  - 3.0
  - 4.0
- name: owner
  kind: boolean
files:
  weights.safetensors: f94c1df99e945f84940a06b7639d7f3cee4263cc3a92098dae5e4d3808f70eac
  reference.safetensors: b4eab037d5e07ac336657cf1aa07be514d5d8ef4c0af1c159065e31e01b1c3b8
digest: '70b4b533f6a1e3d7313c699844989e12de877bcaefd02bedf230e64c7bc69464'
