# From the repository's root: docker build --file deploy/Dockerfile --target gateway|cpu|cuda .
ARG BASE=python:3.14-slim

FROM ${BASE} AS base
ENV PATH=/opt/whyserve/bin:$PATH PIP_NO_CACHE_DIR=1 PYTHONUNBUFFERED=1
RUN python3 -m venv /opt/whyserve \
 && useradd --uid 10001 --create-home whyserve \
 && install --directory --owner whyserve /models /data
WORKDIR /opt/whyserve/source
# The libraries are installed from these alone, so that a change to the code keeps their layer.
COPY pyproject.toml constraints.txt ./
RUN mkdir services && touch README.md
ENV WHYSERVE_REPO=/models
ENTRYPOINT ["whyserve"]
EXPOSE 50051 8080

FROM base AS wheel
COPY README.md ./
COPY services services
RUN pip wheel --no-deps --wheel-dir /wheel .

FROM base AS gateway
RUN pip install --constraint constraints.txt ".[gateway]"
RUN --mount=from=wheel,source=/wheel,target=/wheel pip install --no-deps --force-reinstall /wheel/*.whl
USER 10001
WORKDIR /home/whyserve
CMD ["gateway"]

FROM base AS node
# LightGBM needs libgomp, and KubeRay's probes need wget. Debian keeps no older versions to pin.
# hadolint ignore=DL3008
RUN apt-get update \
 && apt-get install --yes --no-install-recommends libgomp1 wget \
 && rm -r /var/lib/apt/lists/*
# Without this file in its home, Ray's head asks cloud metadata addresses which cloud it is on.
RUN echo '{}' > /home/whyserve/ray_bootstrap_config.yaml
ENV HOME=/home/whyserve RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9
CMD ["serve"]

FROM node AS cuda
# torch's own wheels bring the CUDA libraries, and the node's container runtime brings the driver.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
RUN pip install --constraint constraints.txt ".[server]"
RUN --mount=from=wheel,source=/wheel,target=/wheel pip install --no-deps --force-reinstall /wheel/*.whl
USER 10001
WORKDIR /home/whyserve

FROM node AS cpu
# The index of PyTorch's CPU builds. Without it torch brings gigabytes of CUDA libraries, which then lie unused.
ARG TORCH_INDEX=""
RUN if [ -n "$TORCH_INDEX" ]; then \
      pip install --constraint constraints.txt --no-deps --index-url "$TORCH_INDEX" torch torchvision; \
    fi \
 && pip install --constraint constraints.txt ".[server]"
RUN --mount=from=wheel,source=/wheel,target=/wheel pip install --no-deps --force-reinstall /wheel/*.whl
USER 10001
WORKDIR /home/whyserve
