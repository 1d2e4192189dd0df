"""Every bound on a request, a queue or a stored model."""

from whyserve.core.errors import InvalidArgument

MESSAGE_BYTES = 128 * 2**20
JSON_BYTES = 32 * 2**20  # of a request, which takes many times that once it is parsed
ROWS = 100_000
CELLS = 4_000_000  # rows times the columns, or the classes where those are more
CHUNK_CELLS = 2**18  # that a model is run on at once
STREAM_ROWS = 64
COLUMNS = 2_000
SENT_COLUMNS = 20_000
SAMPLES = 1_048_576
REFERENCE_ENGINE_CELLS = 20_000_000  # what shap and lime may hold at once
FILE_BYTES = 512 * 2**20
PIXELS = 64_000_000  # of a picture
IMAGE_SIDE = 4_096  # of a model's input
IMAGE_CELLS = 30_000_000  # images times the numbers in each, or in its answer where those are more
CHARACTERS = 200_000  # of a text
TOKENS = 4_096
ANCHOR_SAMPLES = 20_000
SEGMENTS = 1_000
STEPS = 4_096
OVERLAY_SIDE = 1_024  # of one that the server draws

BACKGROUND_ROWS = 100
REFERENCE_ROWS = 100_000
REFERENCE_CELLS = 5_000_000
REFERENCE_TEXTS = 2_000
REFERENCE_IMAGES = 10_000
REFERENCE_IMAGE_BYTES = 768 * 2**20
SUMMARY_ROWS = 500

SEARCHED_ROWS = 1_000  # for counterfactuals
WISHES_BYTES = 2**16
CASE_INPUTS = 100
CASES = 20  # for each
QUESTION = 500  # characters
TURNS = 500  # of a dialogue
DIALOGUE_BYTES = 16 * 2**20  # of its input
VERIFIED_ROWS = 1_000
CHECK_SAMPLES = 20_000
OTHER_MODELS = 8
CONCEPT_NAME = 80  # characters
NAMED_CONCEPTS = 1_000  # in one call
EXPLAINED_CONCEPTS = 100
TAUGHT_CONCEPTS = 64  # of a version
SHOWN_CONCEPTS = 512  # of a discovery, with crops
TEACHING_EXAMPLES = 200  # and as many counterexamples
TEACHING_PIXELS = 2**25  # of both together, as the model sees them
TCAV_CLASSES = 10
JOB_IMAGES = 20_000
JOB_IMAGE_BYTES = 4 * 2**30  # of their crops, in a temporary file
CLUSTERS = 30
ARITY = 6
TERM_DEPTH = 20
STATEMENT = 20_000  # characters
EXAMPLES = 500_000
DERIVED_FACTS = 1_000_000
INDEX_BYTES = 2**30
RULES = 100
RULE_LITERALS = 20
RULE_VARIABLES = 10
WISHES = 100  # forbidden or required
RULE_CLASSES = 20
RULE_CONCEPTS = 32
PROVED_INPUTS = 10_000
PROOF_STEPS = 500
RULE_UNITS = 2_000  # conditions and gates, of rules that are given
GIVEN_RULES = 500
KNOWLEDGE_BYTES = 2**18
LEARNED_CLASSES = 1_000
FEEDBACK = 100  # that counts, for a model's name
FEEDBACK_BYTES = 2**20  # of its input
NOTE = 1_000  # characters
TUNED_PICTURES = 2_000
PROTECTED = 16
STUDY_CASES = 100
STUDY_ARMS = 8
REVIEWERS = 5_000  # of a study
OPEN_JOBS = 256
LISTED_JOBS = 1_000
LISTED_RECORDS = 1_000
SUBJECTS = 64  # of a call
SUBJECT_BYTES = 128
HEADER_BYTES = 2**16
JOB_ATTEMPTS = 3
JOB_WAIT_SECONDS = 30
LEASE_SECONDS = 10

GATEWAY_CALLS = 512  # waiting or running, for each service
GATEWAY_BYTES = 256_000_000  # of their rows
OPEN_TURNS = 64  # of dialogues, at work in a gateway
REPLICA_CALLS = 8
REMOTE_TRIPS = 3  # of one remote model from a gateway, so that a server that hangs leaves a replica places
QUEUED_CALLS = 1_024  # in each of Serve's proxies, which several gateways may share
MODELS_PER_REPLICA = 16
MEDIA_MODELS_PER_REPLICA = 4
MODEL_LABELS = 200  # distinct values of the metrics' `model` label

GRPC_OPTIONS = (
    ("grpc.max_send_message_length", MESSAGE_BYTES),
    ("grpc.max_receive_message_length", MESSAGE_BYTES),
)


def require_at_most(count: int, limit: int, what: str, advice: str, field: str = "inputs") -> None:
    if count > limit:
        raise InvalidArgument(
            "LIMIT_EXCEEDED", f"{field}: {count:,} {what}, but the limit is {limit:,}; {advice}", field
        )
