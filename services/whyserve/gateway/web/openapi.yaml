# What the protos do not say. openapi.py adds their calls and messages.
openapi: 3.1.0
info:
  title: whyserve
  description: >-
    Every gRPC call is a POST of its request as JSON. Headers: authorization (Bearer KEY), whyserve-timeout (seconds),
    whyserve-request-id, whyserve-subject and traceparent. NaN is written as null, and a stream as one object a line.
security: [{key: []}, {}]
components:
  securitySchemes:
    key: {type: http, scheme: bearer}
  responses:
    Error:
      description: The call failed.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
  schemas:
    Error:
      type: object
      description: Comes with 400, 401, 403, 404, 429, 500, 501 (a method that the model lacks), 503 or 504.
      properties:
        error: {type: string, description: "What came, and what is allowed."}
        code: {type: string, description: The gRPC status.}
        reason: {type: string, description: A stable name for the fault.}
        field: {type: string, description: "The field at fault, or empty."}
    Inputs:
      type: [array, object, string]
      description: >-
        Tables: a list of rows, each an object or a list in the model's order; or an object of columns. Texts: a list
        of strings. Images: a list of {"b64": FILE}, or preprocessed numbers by image, channel, row and column.
    Tensor:
      type: array
      description: Nested lists of numbers.
    KServeRequest:
      type: object
      description: Give instances or inputs.
      properties:
        instances: {$ref: "#/components/schemas/Inputs", description: The batch.}
        inputs: {$ref: "#/components/schemas/Inputs", description: The same.}
        parameters: &parameters
          type: object
          description: Fields of ExplainRequest, such as method and target, and the method's own parameters.
    KServeResponse:
      type: object
      description: One entry an input in each list.
      properties:
        predictions: {type: array, description: "Labels, or a regressor's values."}
        scores: {$ref: "#/components/schemas/Tensor", description: "From :predict, by classes."}
        explanations: {type: array, items: {type: object}, description: "From :explain."}
    InferRequest:
      type: object
      description: With the header Inference-Header-Content-Length, binary tensors follow it.
      properties:
        id: {type: string, description: It comes back in the answer.}
        inputs: {type: array, items: {$ref: "#/components/schemas/InferTensor"}, description: "One matrix, or one a column."}
        outputs: {type: array, items: {type: object}, description: "Each has a name from the model's metadata."}
        parameters: *parameters
    InferResponse:
      type: object
      description: The outputs that were asked for.
      properties:
        model_name: {type: string, description: The model.}
        model_version: {type: string, description: The version that answered.}
        outputs: {type: array, items: {$ref: "#/components/schemas/InferTensor"}, description: In the order asked.}
    InferTensor:
      type: object
      description: A named array.
      properties:
        name: {type: string, description: Its name.}
        datatype: {type: string, description: Such as FP64 or BYTES.}
        shape: {type: array, items: {type: integer}, description: The first axis runs over the inputs.}
        data: {type: array, description: Flat or nested.}
paths:
  /v1/models:
    get:
      tags: &v1 [KServe V1]
      description: Lists the models' names.
      responses: &plain
        "200": {description: The answer.}
        default: &error {$ref: "#/components/responses/Error"}
  /v1/models/{model}:
    get:
      tags: *v1
      description: Says whether a model is ready.
      parameters: &model [{name: model, in: path, required: true, schema: {type: string}}]
      responses: *plain
  /v1/models/{model}:predict:
    post: &instances
      tags: *v1
      description: Scores a batch.
      parameters: *model
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/KServeRequest"}}}}
      responses:
        "200":
          description: The answer.
          content: {application/json: {schema: {$ref: "#/components/schemas/KServeResponse"}}}
        default: *error
  /v1/models/{model}:explain:
    post: {<<: *instances, description: Predicts and explains each instance.}
  /v2:
    get: {tags: &v2 [Open Inference Protocol], description: Describes the server., responses: *plain}
  /v2/health/live:
    get: {tags: *v2, description: Says that it runs., responses: *plain}
  /v2/health/ready:
    get: {tags: *v2, description: Says whether it takes calls., responses: *plain}
  /v2/models/{model}:
    get:
      tags: *v2
      description: Describes a model's inputs and outputs. Here and below, /versions/N may follow the name.
      parameters: *model
      responses: *plain
  /v2/models/{model}/ready:
    get: {tags: *v2, description: Says whether a model is ready., parameters: *model, responses: *plain}
  /v2/models/{model}/infer:
    post:
      tags: *v2
      description: Predicts, and explains if the output "attributions" or a method is asked for.
      parameters: *model
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/InferRequest"}}}}
      responses:
        "200":
          description: The answer.
          content: {application/json: {schema: {$ref: "#/components/schemas/InferResponse"}}}
        default: *error
