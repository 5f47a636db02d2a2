// Streams k-NN and classify requests to a kdstore server, from the schema alone.
//
//   npm install && node client.js 127.0.0.1:50051 3 5.1,3.5,1.4,0.2 6.7,3.0,5.2,2.3
import { fileURLToPath } from "node:url";
import grpc from "@grpc/grpc-js";
import protoLoader from "@grpc/proto-loader";

const [address, k, ...points] = process.argv.slice(2);
if (points.length === 0) {
  console.error("usage: node client.js HOST:PORT K POINT...");
  process.exit(2);
}

const schema = fileURLToPath(new URL("../../proto/kdstore/v1/kdstore.proto", import.meta.url));
const definition = protoLoader.loadSync(schema, { longs: Number, defaults: true });
const { KdStoreService } = grpc.loadPackageDefinition(definition).kdstore.v1;
const client = new KdStoreService(address, grpc.credentials.createInsecure());

// One request per point keeps this short. For speed, put many points in a request and set `dimensions`.
async function* replies(call) {
  points.forEach((point, id) => call.write({ id: String(id), coordinates: point.split(",").map(Number), k: Number(k) }));
  call.end();
  for await (const reply of call) {
    if (reply.header.error) throw new Error(reply.header.error.message);
    yield reply;
  }
}

try {
  for await (const { header, hits } of replies(client.streamQuery())) {
    hits.rows.forEach((row, hit) => console.log(`neighbour ${header.id} ${row} ${hits.distances[hit]}`));
  }
  for await (const { header, votes } of replies(client.streamClassify())) {
    console.log(`vote ${header.id} ${votes.labels[0]} ${votes.probabilities[0]}`);
  }
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  client.close();
}
