#!/bin/sh
# Regenerate the Python stubs in kdstore/v1. With --check, change nothing and fail if they differ.
set -eu
cd "$(dirname "$0")/.."

# Stubs refuse any grpcio or protobuf that is older than their generator, so it is the oldest that kdstore allows.
# It needs an older protobuf than the tests run on, and so an environment of its own.
version=$(sed -n 's/.*"grpcio>=\(.*\)".*/\1/p' pyproject.toml)
generator=.venv/grpcio-tools-$version
if [ ! -e "$generator/installed" ]; then
    "${PYTHON:-python3}" -m venv "$generator"
    "$generator/bin/pip" install --quiet "grpcio-tools==$version" "setuptools<81"
    touch "$generator/installed"
fi

out=.
if [ "${1:-}" = --check ]; then
    out=$(mktemp -d)
    trap 'rm -r "$out"' EXIT
fi
"$generator/bin/python" -m grpc_tools.protoc -Iproto --python_out="$out" --pyi_out="$out" --grpc_python_out="$out" \
    proto/kdstore/v1/kdstore.proto

for stub in kdstore_pb2.py kdstore_pb2.pyi kdstore_pb2_grpc.py; do
    if ! cmp -s "$out/kdstore/v1/$stub" "kdstore/v1/$stub"; then
        echo "kdstore/v1/$stub does not match the schema; run proto/generate.sh" >&2
        exit 1
    fi
done
