// Wraps any predictor that build.sh compiled.

// Resolves to predict(facts, queries), which returns [{atom, value, isDerivable}] or throws the predictor's message.
export async function loadPredictor(url, prefix) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`cannot load ${url}: ${response.status}`);
  // libc's formatting refers to a few system calls. A predictor makes none.
  const noSystem = new Proxy({}, { get: (_, name) => () => { throw new Error(`unexpected system call ${name}`); } });
  const { instance } = await WebAssembly.instantiate(await response.arrayBuffer(), { wasi_snapshot_preview1: noSystem });
  const { memory, malloc, free, _initialize } = instance.exports;
  _initialize();
  const workspace = instance.exports[`${prefix}_new`](0);
  if (!workspace) throw new Error("out of memory");
  const call = (name, ...rest) => instance.exports[`${prefix}_${name}`](workspace, ...rest);

  // Memory may grow during any call, so no view of it is kept.
  function readText(address) {
    const bytes = new Uint8Array(memory.buffer, address >>> 0);
    return new TextDecoder().decode(bytes.subarray(0, bytes.indexOf(0)));
  }

  function callWithText(name, text) {
    const bytes = new TextEncoder().encode(`${text}\0`);
    const address = malloc(bytes.length) >>> 0;
    if (!address) throw new Error("out of memory");
    new Uint8Array(memory.buffer).set(bytes, address);
    call(name, address);
    free(address);
  }

  return function predict(facts, queries) {
    call("begin");
    callWithText("read_facts", facts);
    callWithText("read_queries", queries);
    if (call("predict") !== 0) throw new Error(readText(call("message")));
    return Array.from({ length: call("answer_count") }, (_, i) => ({
      atom: readText(call("atom", i)),
      value: Array.from(new Float64Array(memory.buffer, call("value", i) >>> 0, call("value_size", i))),
      isDerivable: call("is_derivable", i) !== 0,
    }));
  };
}
