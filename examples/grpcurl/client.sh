#!/bin/sh
# Streams k-NN and classify requests with grpcurl, which gets the schema from the server. Prints JSON replies.
#
#   ./client.sh 127.0.0.1:50051 3 5.1,3.5,1.4,0.2 6.7,3.0,5.2,2.3
set -eu
[ $# -ge 3 ] || { echo "usage: client.sh HOST:PORT K POINT..." >&2; exit 2; }
address=$1 k=$2
shift 2

for method in StreamQuery StreamClassify; do
    id=0
    for point in "$@"; do
        printf '{"id": "%s", "coordinates": [%s], "k": %s}\n' "$id" "$point" "$k"
        id=$((id + 1))
    done | grpcurl -plaintext -d @ "$address" "kdstore.v1.KdStoreService/$method"
done
