# docker build -t melserve .                                 for the CPU
# docker build -t melserve:cuda --build-arg DEVICE=cuda .    needs --gpus, and refuses to run without
# Add --build-arg CUDA=12 for a driver older than 580, or a card older than 2018.
ARG BASE=python:3.14-slim

FROM ${BASE} AS build
ARG DEVICE=cpu
# Torch's default build for Linux carries CUDA 13, and several gigabytes with it.
ARG CPU_TORCH_SOURCE="--index-url https://download.pytorch.org/whl/cpu"
ARG CUDA=13
ARG CUDA_12_TORCH_SOURCE="--index-url https://download.pytorch.org/whl/cu126"
ENV PIP_NO_CACHE_DIR=1 PIP_CONSTRAINT=/source/constraints.txt
COPY constraints.txt /source/
# The pinned torch has no build for CUDA 12, so that image takes the last release in its index.
# torch's dependencies come from the default index, which has their pinned versions.
RUN case "$DEVICE $CUDA" in \
        "cpu "*) source="$CPU_TORCH_SOURCE" ;; \
        *" 12") source="$CUDA_12_TORCH_SOURCE"; sed -i '/^torch==/d' "$PIP_CONSTRAINT" ;; \
        *" 13") source="" ;; \
        *) echo "CUDA is 12 or 13, not $CUDA" >&2; exit 1 ;; \
    esac \
    && python3 -m venv /opt/melserve \
    && /opt/melserve/bin/pip install --no-deps torch $source \
    && /opt/melserve/bin/pip install torch \
    && rm -rf /opt/melserve/lib/python3*/site-packages/torch/include \
        /opt/melserve/lib/python3*/site-packages/torch/test
COPY LICENSE pyproject.toml README.md /source/
COPY melserve /source/melserve
COPY models /source/models
COPY service /source/service
# Separated by commas, as in de,fr.
ARG EXTRAS=""
RUN /opt/melserve/bin/pip install "/source${EXTRAS:+[$EXTRAS]}"

FROM ${BASE}
ARG DEVICE=cpu
# Triton compiles a launcher for its kernels at run time.
RUN if [ "$DEVICE" != cpu ]; then \
        apt-get update \
        && apt-get install --yes --no-install-recommends gcc libc6-dev \
        && rm -rf /var/lib/apt/lists/*; \
    fi
COPY --from=build /opt/melserve /opt/melserve
ENV PATH=/opt/melserve/bin:$PATH HOME=/tmp MELSERVE_HOST=0.0.0.0 MELSERVE_DEVICE=$DEVICE
# Google's Kubernetes mounts the driver there, and tells the loader nothing.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64 NVIDIA_DRIVER_CAPABILITIES=compute,utility
# A new volume that is mounted here takes over this owner.
RUN mkdir /cache && chown 10001:10001 /cache
USER 10001:10001
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=120s \
    CMD ["python3", "-m", "melserve.service.healthcheck"]
ENTRYPOINT ["melserve"]
CMD ["serve"]
