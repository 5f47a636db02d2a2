#!/bin/sh
# The main job with the installed kdstore: make a sample, build, serve, query, classify, stop.
set -eu
folder=$(mktemp -d)
server=
trap '[ -z "$server" ] || kill "$server"; wait; rm -r "$folder"' EXIT
trap 'exit 130' INT TERM
cd "$folder"
show() { echo "\$ $*"; "$@"; }

python - >sample.csv <<'END'
import random

random.seed(0)
print("x,y,label")
for label, x, y in [("west", -3, 0), ("east", 3, 0), ("north", 0, 4)] * 10_000:
    print(f"{random.gauss(x, 1):.4f},{random.gauss(y, 1):.4f},{label}")
END
show kdstore build sample.csv -o sample.h5

echo '$ kdstore serve sample.h5 --listen 127.0.0.1:0 &'
: >server.log
kdstore serve sample.h5 --listen 127.0.0.1:0 2>server.log &
server=$!
until target=$(grep -o 'ready on grpc://[0-9.:]*' server.log); do
    kill -0 "$server" 2>/dev/null || { server=; cat server.log >&2; exit 1; }
    sleep 0.2
done
target=${target#ready on }

show kdstore query "$target" --point -3,0 -k 3
show kdstore classify "$target" --point 3,0 --point 0,4 -k 5
kill "$server"
wait "$server"
server=
echo "The server has stopped."
