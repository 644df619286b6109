# The tools image: it fetches a job's code, and delivers the MPI agent and Slurm. From the repository's root:
#   docker buildx build --platform linux/amd64,linux/arm64 --file docker/tools.Dockerfile --tag IMAGE --push .
ARG BASE_IMAGE=debian:bookworm-slim
ARG KUBECTL_IMAGE=registry.k8s.io/kubectl:v1.34.3

FROM ${KUBECTL_IMAGE} AS kubectl

FROM ${BASE_IMAGE}
RUN --mount=from=kubectl,source=/bin/kubectl,target=/usr/local/bin/kubectl \
    --mount=source=docker,target=/tmp/source/docker \
    --mount=source=jobs/runtime/fetch,target=/tmp/source/jobs/runtime/fetch \
    sh /tmp/source/docker/tools.sh
USER 1000
