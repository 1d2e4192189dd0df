# A version never changes. To change `settings`, edit a copy of this file and run
#   whyserve model configure NAME --settings COPY
format_version: 2
source: torch Sequential
settings:
  threshold: null
  positive_class: null
  adverse: null
  background: 100
  groups: {}
  display_names: {}
  reason_codes: {}
family: onnx
task: binary
labels:
- '0'
- '1'
label_type: int
link: softmax
link_slope: 1.0
exact_trees: false
reference_rows: 6
background_rows: 6
columns:
- name: x0
  kind: number
- name: x1
  kind: number
- name: x2
  kind: number
network:
  layers: []
  default_layer: ''
  obstacles:
    gradcam: it has no convolutional layer
files:
  weights.safetensors: d61e8fabe32ea9605ea698c029b749203a4f9e6f72c1b60f54a33d36a6579d8c
  network.safetensors: 9b08b60c3e8814351c02cc69180ec7699815cb75dd459776d4ae6294f6520bbc
  reference.safetensors: d15328ab9920141e85abfd240bcb17a92396aec06be21e7ff1531ea14918f050
digest: 'd11faa9cab33948d0bedd2e2c53f7d4e296f30f30cab9ea1f9495c04d7ef1be5'
