// Asks a kdstore server for the records nearest to a point, and prints each as a line of JSON.
//
//   npm install && node records.js 127.0.0.1:50051 3 48.86,2.29 name,admin1 cc=FR
import grpc from "@grpc/grpc-js";
import protoLoader from "@grpc/proto-loader";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

const [address, k, point, names, ...tests] = process.argv.slice(2);
if (!names) {
  console.error("usage: node records.js HOST:PORT K POINT COLUMN,... [COLUMN=VALUE]...");
  process.exit(2);
}

// A 64-bit integer comes as text, because a JavaScript number would round an id above 2^53.
const schema = fileURLToPath(new URL("../../proto/kdstore/v1/kdstore.proto", import.meta.url));
const definition = protoLoader.loadSync(schema, { longs: String, enums: String, defaults: true });
const { KdStoreService } = grpc.loadPackageDefinition(definition).kdstore.v1;
const client = new KdStoreService(address, grpc.credentials.createInsecure());

// A column has one cell for each hit, in the array that suits its kind.
const ARRAYS = { KIND_INT: "ints", KIND_FLOAT: "floats", KIND_BOOL: "bools", KIND_TEXT: "texts" };
const cell = (column, hit) => (column.nullable && !column.valid[hit] ? null : column[ARRAYS[column.kind]][hit]);

try {
  const { hits } = await promisify(client.query.bind(client))({
    coordinates: point.split(",").map(Number),
    k: Number(k),
    columns: names.split(","),
    where: tests.map((test) => test.split("=")).map(([column, value]) => ({ column, values: [value] })),
  });
  hits.rows.forEach((row, hit) => {
    const cells = Object.fromEntries(hits.columns.map((column) => [column.name, cell(column, hit)]));
    console.log(JSON.stringify({ row: Number(row), distance: hits.distances[hit], ...cells }));
  });
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  client.close();
}
