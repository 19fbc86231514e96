corpora:
  notes:
    sources: [{path: notes.jsonl, on_error: skip}]
    clean: {holdout: 25%}
  chats:
    sources: [{path: chats.jsonl}]
    clean: {holdout: 0%}
bpe:
  b:
    words: {corpus: notes, split: gpt2}
    vocab_size: 300
    special_tokens: ["<|endoftext|>", "<|im_start|>", "<|im_sep|>", "<|im_end|>"]
wordpiece:
  w: {words: {corpus: notes}, vocab_size: 160}
pretrained:
  p: {path: given.json}
extend:
  x: {base: b, words: {corpus: notes, split: superword}, vocab_size: 310}
tokenizers:
  b: {model: b, eos_token: "<|endoftext|>", chat_template: im_sep}
  w: {model: w}
  p: {model: p}
  x: {model: x, eos_token: "<|endoftext|>"}
evaluate:
  e: {corpus: notes, tokenizers: [b, w]}
chunks:
  npy: {corpus: chats, tokenizer: b, length: 128, packing: best_fit}
  parquet: {corpus: notes, tokenizer: w, length: 32, packing: windows, format: parquet}
  megatron: {corpus: notes, tokenizer: x, packing: none, format: megatron}
  llmc: {corpus: notes, tokenizer: p, length: 64, format: llmc}
  bin: {corpus: notes, tokenizer: b, length: 64, format: bin, shuffle: 1}
  text: {corpus: notes, tokenizer: b, length: 64, format: text}
publish:
  b: {artifact: tokenizers/b, repo: me/b}
  bin: {artifact: chunks/bin, repo: me/bin}
