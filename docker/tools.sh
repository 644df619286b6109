#!/bin/sh
# Turns a bare Debian 12 into the tools image. The Dockerfile and the lab both run it, as root, from a
# copy of docker/ and jobs/runtime/fetch/, with a static kubectl on PATH.
set -eu
source=$(cd "$(dirname "$0")/.." && pwd)
target=/opt/trainshed
export DEBIAN_FRONTEND=noninteractive

apt-get update -qq
apt-get install -qq --no-install-recommends ca-certificates git python3 python3-boto3
# botocore describes every AWS service, in some 70 MB.
find /usr/lib/python3/dist-packages/botocore/data -mindepth 1 -maxdepth 1 -type d ! -name s3 -exec rm -r {} +

mkdir -p $target/lib/jobs/files/fetch $target/bundles
cp "$source"/jobs/runtime/fetch/*.py $target/lib/jobs/files/fetch

wanted=$(apt-mark showmanual)
sh "$source/docker/bundles.sh" $target/bundles
# The bundles carry all that they need, so what they were made from can go.
apt-mark auto '.*' >/dev/null
apt-mark manual $wanted >/dev/null
apt-get autoremove -qq --purge

chmod -R a+rX $target
apt-get clean
rm -rf /var/lib/apt/lists/*
