# A version never changes. To change `settings`, edit a copy of this file and run
#   whyserve model configure NAME --settings COPY
format_version: 4
source: LogisticRegression
settings:
  threshold: null
  positive_class: null
  adverse: null
  background: 100
  groups: {}
  display_names: {}
  reason_codes: {}
family: linear
task: binary
labels:
- 'no'
- 'yes'
label_type: str
link: sigmoid
link_slope: 1.0
exact_trees: false
reference_rows: 80
background_rows: 80
columns:
- name: age
  kind: number
- name: member
  kind: number
network:
  layers: []
  default_layer: ''
  obstacles:
    guided_backprop: it has no layers
    gradcam: it has no layers
files:
  weights.safetensors: e5d97d908f9fc9fad17e831e510b909c433bd83d6ba381ca361257f3a84a2405
  reference.safetensors: a8abe387ff13611e831cfa483b93c3724c354c4686665e5f20e8af704b8ea143
digest: 'b0864b6b7fe1459a14b72115d4d59c996a88a0309990dad86877a69b96ef41db'
