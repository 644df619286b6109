# The console: docker build -f docker/Dockerfile -t trainshed .
ARG BASE_IMAGE=debian:bookworm-slim
ARG NODE_IMAGE=node:22-bookworm-slim

FROM ${NODE_IMAGE} AS build
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates python3-venv
RUN python3 -m venv /opt/build
ENV PATH=/opt/build/bin:$PATH
WORKDIR /source
COPY pyproject.toml requirements.lock ./
COPY docker/console.sh docker/
RUN pip install --constraint requirements.lock hatchling polib \
    && docker/console.sh libraries /layers/libraries
COPY . .
RUN docker/console.sh application /layers/application

FROM ${BASE_IMAGE}
# Further Debian packages, such as awscli for a kubeconfig that signs in to EKS.
ARG PACKAGES=
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates python3 ${PACKAGES} \
    && rm -r /var/lib/apt/lists
COPY --from=build /layers/libraries/ /
COPY --from=build /layers/application/ /
RUN chown 10001:10001 /data
USER 10001:10001
ENV TRAINSHED_PRODUCTION=true TRAINSHED_DATA_DIR=/data HOME=/tmp
EXPOSE 8000
CMD ["trainshed", "serve", "web", "--host=0.0.0.0"]
