// Loads a trace with the engine of Perfetto's web viewer, and prints the one text cell of each query on a line.
// usage: node perfetto.mjs VIEWER_FOLDER TRACE QUERY...

import { webcrypto as crypto } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import vm from "node:vm";

const [folder, trace, ...queries] = process.argv.slice(2);

// The engine is a web worker that speaks the protobuf messages of Perfetto's trace_processor.proto.
const METHOD = { append: 1, finalize: 2, query: 3 };
const RPC = { method: 2, fatalError: 5, traceData: 101, query: 103, appended: 201, answer: 203, finalized: 212 };

const varint = (number) => (number < 128 ? [number] : [(number & 127) | 128, ...varint(number >>> 7)]);
const field = (number, bytes) => Buffer.concat([Buffer.from([...varint(number * 8 + 2), ...varint(bytes.length)]), bytes]);

// The length-delimited field at a path of field numbers, if it is there.
function find(bytes, [wanted, ...rest]) {
  if (wanted === undefined) return bytes;
  let at = 0;
  const next = () => (bytes[at] < 128 ? bytes[at++] : bytes[at++] - 128 + 128 * next());
  while (at < bytes.length) {
    const [tag, length] = [next(), next()];
    if (tag % 8 !== 2) continue;
    if (tag >>> 3 === wanted) return find(bytes.subarray(at, at + length), rest);
    at += length;
  }
}

const worker = vm.createContext({ console, crypto, performance, setTimeout, TextDecoder, URL, Uint8Array });
worker.self = worker;
worker.WorkerGlobalScope = class {};
worker.location = { href: "http://localhost/" };
worker.XMLHttpRequest = class {
  open(_, name) {
    this.response = fs.readFileSync(path.join(folder, path.basename(name)));
  }
  send() {}
};
vm.runInContext(fs.readFileSync(path.join(folder, "engine_bundle.js"), "utf8"), worker);
await new Promise(setImmediate);
let replies = [];
const port = { postMessage: (bytes) => replies.push(Buffer.from(bytes)) };
worker.onmessage({ data: port });

function call(method, argument = Buffer.alloc(0)) {
  replies = [];
  port.onmessage({ data: field(1, Buffer.concat([Buffer.from([RPC.method * 8, method]), argument])) });
  const reply = find(Buffer.concat(replies), [1]);
  for (const place of [[RPC.fatalError], [RPC.appended, 2], [RPC.finalized, 1], [RPC.answer, 2]]) {
    const error = find(reply, place);
    if (error?.length) {
      console.error(`Perfetto: ${error}`);
      process.exit(1);
    }
  }
  return reply;
}

call(METHOD.append, field(RPC.traceData, fs.readFileSync(trace)));
call(METHOD.finalize);
for (const query of queries) {
  const reply = call(METHOD.query, field(RPC.query, field(1, Buffer.from(query))));
  console.log(find(reply, [RPC.answer, 3, 5]).subarray(0, -1).toString());
}
