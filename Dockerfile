# One image for the service, Argo CD's sidecar and the PreSync hook.
# BASE is any Debian from 12 on, or a system like it whose python3 is 3.11 or later.
ARG BASE=debian:12-slim

FROM ${BASE} AS python
# Kustomize runs git for remote bases.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends ca-certificates git python3 \
    && rm -rf /var/lib/apt/lists/*

FROM python AS builder
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends python3-venv
ENV PIP_CONSTRAINT=/src/constraints.txt PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src
COPY constraints.txt ./
RUN python3 -m venv /opt/build && /opt/build/bin/pip install py-rattler

# The versions of Helm and Kustomize are those that the tests run, pinned in this script.
COPY scripts/install_tools.py scripts/
RUN /opt/build/bin/python scripts/install_tools.py render helm3 \
    && install -D .tools/helm3/bin/helm /out/helm3 \
    && install -D .tools/render/bin/helm /out/helm4 \
    && install -D .tools/render/bin/kustomize /out/kustomize \
    && ln -s helm4 /out/helm \
    && rm -rf .tools

COPY pyproject.toml README.md ./
COPY service service
RUN python3 -m venv --without-pip /opt/presync \
    && /opt/build/bin/pip --python /opt/presync/bin/python install '.[postgres]' \
    && ln -s /opt/presync/bin/presync /out/presync

FROM python
COPY --from=builder /out /usr/local/bin
COPY --from=builder /opt/presync /opt/presync
RUN useradd --uid 65532 --user-group --no-log-init --home-dir /tmp --shell /usr/sbin/nologin presync \
    && install -d -o 65532 -g 65532 /var/lib/presync

# Nothing else is written to, so the root may be read-only and the user may be any.
ENV HOME=/tmp PRESYNC_STATE_DIR=/var/lib/presync
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["presync"]
CMD ["serve", "--bind", "0.0.0.0:8080"]
