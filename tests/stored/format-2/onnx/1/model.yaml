# A version never changes. To change `settings`, edit a copy of this file and run
#   whyserve model configure NAME --settings COPY
format_version: 2
source: ONNX model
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
reference_rows: 2
background_rows: 0
columns: []
image:
  channels: 3
  height: 8
  width: 8
  preprocessing:
    resize:
    - 8
    - 8
    interpolation: bilinear
    mean:
    - 0.5
    std:
    - 0.25
    crop_rounds_down: false
files:
  checks.safetensors: f9330f91464f0192ce04b8c4b75560d76aaa3987cde3768915d6c9d74636eb2e
  reference.safetensors: 4d288eb22d4b39cbc1dfc7e53d4ccef291048c07ee08d7de81599720aec9febe
  model.onnx: 3f3ce0b78ed82939456b85a380b41e6510d6b210c6bc3130790993a4679557fe
digest: '7b0681a3ff923e60efff23c7dca0f7f46e96890d7a2f68b630b9a5934b63f175'
