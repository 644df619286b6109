// Packs files as a .tar.gz, so that a folder of any size is one request. The server checks every entry.

const BLOCK = 512;
const NAME_BYTES = 100;
const encode = (text) => new TextEncoder().encode(text);
const padding = (size) => new Uint8Array((BLOCK - (size % BLOCK)) % BLOCK);

function header(name, size, type) {
  const block = new Uint8Array(BLOCK);
  block.set(name.subarray(0, NAME_BYTES));
  block.set(encode("0000644"), 100);
  block.set(encode(size.toString(8).padStart(11, "0")), 124);
  block.set(encode(`        ${type}`), 148); // The checksum counts its own field as spaces.
  block.set(encode("ustar  "), 257);
  const sum = block.reduce((total, byte) => total + byte, 0);
  block.set(encode(`${sum.toString(8).padStart(6, "0")}\0`), 148);
  return block;
}

function* parts(files) {
  for (const [path, file] of files) {
    const name = encode(path);
    if (name.length > NAME_BYTES) yield* [header(encode("././@LongLink"), name.length, "L"), name, padding(name.length)];
    yield* [header(name, file.size, "0"), file, padding(file.size)];
  }
  yield new Uint8Array(2 * BLOCK);
}

// `files` is a list of [path, File].
export function pack(files) {
  const stream = new Blob([...parts(files)]).stream().pipeThrough(new CompressionStream("gzip"));
  return new Response(stream).blob();
}
