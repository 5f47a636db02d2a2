// Keeps asking several replicas for a point's neighbour, and loses no call while they are restarted one at a time.
//
//   npm install && node replicas.js 127.0.0.1:50051,127.0.0.1:50052 5.1,3.5,1.4,0.2
//
// It runs until its standard input ends, and then prints how many calls were answered and how many failed.
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import grpc from "@grpc/grpc-js";
import protoLoader from "@grpc/proto-loader";

const CALLS_IN_FLIGHT = 32;
const [addresses, point] = process.argv.slice(2);

const serviceConfig = {
  loadBalancingConfig: [{ round_robin: {} }],
  methodConfig: [
    {
      name: [{ service: "kdstore.v1.KdStoreService" }],
      retryPolicy: {
        maxAttempts: 5,
        initialBackoff: "0.05s",
        maxBackoff: "1s",
        backoffMultiplier: 3,
        retryableStatusCodes: ["UNAVAILABLE"],
      },
    },
  ],
};
const schema = fileURLToPath(new URL("../../proto/kdstore/v1/kdstore.proto", import.meta.url));
const { KdStoreService } = grpc.loadPackageDefinition(protoLoader.loadSync(schema)).kdstore.v1;
const client = new KdStoreService(`ipv4:${addresses}`, grpc.credentials.createInsecure(), {
  "grpc.service_config": JSON.stringify(serviceConfig),
  "grpc.initial_reconnect_backoff_ms": 100,
  "grpc.max_reconnect_backoff_ms": 200,
});
const query = promisify(client.query).bind(client);

const outcomes = {};
let running = true;
process.stdin.on("end", () => (running = false)).resume();

async function keepAsking() {
  while (running) {
    const outcome = await query({ coordinates: point.split(",").map(Number) }).then(
      () => "OK",
      (error) => grpc.status[error.code],
    );
    outcomes[outcome] = (outcomes[outcome] ?? 0) + 1;
  }
}

await Promise.all(Array.from({ length: CALLS_IN_FLIGHT }, keepAsking));
console.log(JSON.stringify(outcomes));
client.close();
