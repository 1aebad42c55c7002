// node run.mjs DIGEST.wasm FILE
import { readFileSync } from "node:fs";

const [program, cases] = process.argv.slice(2).map((path) => readFileSync(path));
const memory = (start, length) => Buffer.from(instance.exports.memory.buffer, start, length);
let position = 0;
const host = {
  read_exact(start, length) {
    const copied = cases.copy(memory(start, length), 0, position);
    position += copied;
    return copied === length;
  },
  print_line: (start, length) => console.log(memory(start, length).toString()),
};
const { instance } = await WebAssembly.instantiate(program, { host });
process.exitCode = instance.exports.main();
