corpora:
  notes:
    sources: [{path: notes.jsonl, on_error: skip}]
    clean: {holdout: 25%}
  both:
    sources: [{path: notes.jsonl, on_error: skip}, {path: chats.jsonl}]
    clean: {holdout: 0%, near_dedup: true, replace: [email], filter: "filters.py:keep"}
  chats:
    sources: [{path: chats.jsonl}]
    clean: {holdout: 0%}
bpe:
  b:
    words: {corpus: notes, split: gpt2}
    vocab_size: 300
    special_tokens: ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
wordpiece:
  w: {words: {corpus: both, weights: {chats: 0.5}}, vocab_size: 180}
unigram:
  u: {words: {corpus: notes}, vocab_size: 360, special_tokens: ["</s>"]}
pretrained:
  p: {path: given.json}
extend:
  x: {base: b, words: {corpus: notes, split: superword}, vocab_size: 310}
trim:
  t: {base: b, words: {corpus: notes}, vocab_size: 280}
tokenizers:
  b: {model: b, eos_token: "<|endoftext|>", chat_template: chatml}
  w: {model: w}
  u: {model: u, eos_token: "</s>"}
  p: {model: p, add_special_tokens: ["<|pad|>"], pad_token: "<|pad|>"}
  x: {model: x, eos_token: "<|endoftext|>"}
  t: {model: t, eos_token: "<|endoftext|>"}
evaluate:
  e: {corpus: notes, tokenizers: [b, u]}
chunks:
  npy: {corpus: chats, tokenizer: b, length: 128, packing: best_fit}
  parquet: {corpus: notes, tokenizer: w, length: 32, packing: windows, format: parquet}
  megatron: {corpus: notes, tokenizer: x, packing: none, format: megatron}
  llmc: {corpus: notes, tokenizer: t, length: 64, format: llmc}
  bin: {corpus: notes, tokenizer: u, length: 64, format: bin, shuffle: 1}
  mix: {corpus: both, tokenizer: b, length: 64, shuffle: 2, mix: {notes: 60%, chats: 40%}}
  text: {corpus: notes, tokenizer: b, length: 64, format: text}
publish:
  b: {artifact: tokenizers/b, repo: me/b}
  bin: {artifact: chunks/bin, repo: me/bin}
