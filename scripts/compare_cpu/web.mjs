// Times Smelt's module and onnxruntime-web turn about on one thread, and prints a row for each folder.
// A folder has net.mjs, net.wasm, input_K.bin and the model in one or more forms, as *.onnx. web.py makes them.
import {readdirSync, readFileSync} from 'node:fs';
import {basename, join} from 'node:path';
import {pathToFileURL} from 'node:url';
import * as ort from 'onnxruntime-web';

const turns = 15, turnMilliseconds = 10, warmMilliseconds = 300;
const arrays = {float32: Float32Array, int8: Int8Array, uint8: Uint8Array};
ort.env.wasm.numThreads = 1;
ort.env.logLevel = 'error';

const flipped = (data, Type) => new Type(Uint8Array.from(data, byte => byte ^ 128).buffer);

async function loadPeer(file, inputs, feeds, keepsInt8) {
  const extra = {session: {qdqisint8allowed: keepsInt8 ? '1' : '0'}};
  const session = await ort.InferenceSession.create(readFileSync(file), {extra, logSeverityLevel: 3});
  const given = Object.fromEntries(inputs.map(({name, type, shape}, i) => {
    const wanted = session.inputMetadata[i].type;
    return [name, new ort.Tensor(wanted, wanted === type ? feeds[name] : flipped(feeds[name], Uint8Array), shape)];
  }));
  return () => session.run(given);
}

// The engines must agree within a share of each output's range, or their times mean nothing.
function checkAgreement(folder, ours, theirs) {
  for (const [name, {data}] of Object.entries(ours)) {
    const isFlipped = theirs[name].data.constructor !== data.constructor;
    const other = isFlipped ? flipped(theirs[name].data, Int8Array) : theirs[name].data;
    const limit = data instanceof Float32Array ? 1e-3 * data.reduce((most, x) => Math.max(most, Math.abs(x)), 0) : 8;
    if (!data.every((x, i) => Math.abs(x - other[i]) <= limit)) throw new Error(`${folder}: ${name} differs`);
  }
}

async function microseconds(run, milliseconds) {
  const start = performance.now();
  let count = 0, elapsed;
  do {
    await run();
    count++;
  } while ((elapsed = performance.now() - start) < milliseconds);
  return 1000 * elapsed / count;
}

async function compare(folder) {
  const {load, inputs} = await import(pathToFileURL(join(folder, 'net.mjs')));
  const read = k => Uint8Array.from(readFileSync(join(folder, `input_${k}.bin`))).buffer;
  const feeds = Object.fromEntries(inputs.map(({name, type}, k) => [name, new arrays[type](read(k))]));
  const model = await load(), engines = [() => model.run(feeds)];
  for (const file of readdirSync(folder).filter(name => name.endsWith('.onnx'))) {
    for (const keepsInt8 of [false, true]) engines.push(await loadPeer(join(folder, file), inputs, feeds, keepsInt8));
  }
  for (const run of engines) {
    checkAgreement(folder, model.run(feeds), await run());
    await microseconds(run, warmMilliseconds);
  }
  const best = engines.map(() => Infinity);
  for (let turn = 0; turn < turns; turn++) {
    for (const [i, run] of engines.entries()) best[i] = Math.min(best[i], await microseconds(run, turnMilliseconds));
  }
  const [ours, theirs] = [best[0], Math.min(...best.slice(1))];
  console.log(`| ${basename(folder)} | ${theirs.toFixed(0)} | ${ours.toFixed(0)} | ${(theirs / ours).toFixed(2)} |`);
  return theirs / ours;
}

console.log(`| model | onnxruntime-web ${ort.env.versions.web}, µs | Smelt, µs | speed-up |\n| --- | ---: | ---: | ---: |`);
const folders = process.argv.slice(2);
let product = 1;
for (const folder of folders) product *= await compare(folder);
console.log(`| **geometric mean** | | | **${(product ** (1 / folders.length)).toFixed(2)}** |`);
