# Every stage runs once for each entry of a section of params.yaml, so this file never changes.
# What DVC cannot see (code, package versions, source files) reaches a stage through data/pins.json.

vars:  # so that params.yaml may leave a section out
  - {corpora: {}, bpe: {}, wordpiece: {}, unigram: {}, pretrained: {}, extend: {}, trim: {},
     tokenizers: {}, evaluate: {}, chunks: {}, publish: {}}

stages:
  pin:
    cmd: sh stages/run stages/pin.py
    always_changed: true
    outs:
      - data/pins.json: {cache: false, persist: true}

  fetch:
    foreach: ${corpora}
    do:
      cmd: sh stages/run stages/fetch.py ${key}
      params:
        - corpora.${key}.sources
        - data/pins.json: [code.fetch, "corpora.${key}"]
      outs:
        - data/raw/${key}

  clean:
    foreach: ${corpora}
    do:
      cmd: sh stages/run stages/clean.py ${key}
      deps:
        - data/raw/${key}
      params:
        - corpora.${key}
        - data/pins.json: [code.clean, "filters.${key}"]
      outs:
        - data/clean/${key}

  count_bpe:
    foreach: ${bpe}
    do:
      cmd: sh stages/run stages/count.py ${key}
      deps:
        - data/clean/${item.words.corpus}
      params:
        - bpe.${key}.words
        - data/pins.json: [code.count, "like.${key}"]
      outs:
        - data/counts/${key}

  train_bpe:
    foreach: ${bpe}
    do:
      cmd: sh stages/run stages/train_bpe.py ${key}
      deps:
        - data/counts/${key}
      params:
        - bpe.${key}
        - data/pins.json: [code.train_bpe]
      outs:
        - data/models/${key}

  count_wordpiece:
    foreach: ${wordpiece}
    do:
      cmd: sh stages/run stages/count.py ${key}
      deps:
        - data/clean/${item.words.corpus}
      params:
        - wordpiece.${key}.words
        - data/pins.json: [code.count, "like.${key}"]
      outs:
        - data/counts/${key}

  train_wordpiece:
    foreach: ${wordpiece}
    do:
      cmd: sh stages/run stages/train_wordpiece.py ${key}
      deps:
        - data/counts/${key}
      params:
        - wordpiece.${key}
        - data/pins.json: [code.train_wordpiece]
      outs:
        - data/models/${key}

  count_unigram:
    foreach: ${unigram}
    do:
      cmd: sh stages/run stages/count.py ${key}
      deps:
        - data/clean/${item.words.corpus}
      params:
        - unigram.${key}.words
        - data/pins.json: [code.count, "like.${key}"]
      outs:
        - data/counts/${key}

  train_unigram:
    foreach: ${unigram}
    do:
      cmd: sh stages/run stages/train_unigram.py ${key}
      deps:
        - data/counts/${key}
      params:
        - unigram.${key}
        - data/pins.json: [code.train_unigram]
      outs:
        - data/models/${key}

  fetch_pretrained:
    foreach: ${pretrained}
    do:
      cmd: sh stages/run stages/fetch_pretrained.py ${key}
      params:
        - pretrained.${key}
        - data/pins.json: [code.fetch_pretrained, "pretrained.${key}"]
      outs:
        - data/models/${key}

  count_extend:
    foreach: ${extend}
    do:
      cmd: sh stages/run stages/count.py ${key}
      deps:
        - data/clean/${item.words.corpus}
        - data/models/${item.base}
      params:
        - extend.${key}.words
        - data/pins.json: [code.count]
      outs:
        - data/counts/${key}

  extend_bpe:
    foreach: ${extend}
    do:
      cmd: sh stages/run stages/extend_bpe.py ${key}
      deps:
        - data/counts/${key}
        - data/models/${item.base}
        - data/clean/${item.words.corpus}  # only to report whose ids change
      params:
        - extend.${key}
        - data/pins.json: [code.extend_bpe]
      outs:
        - data/models/${key}

  count_trim:
    foreach: ${trim}
    do:
      cmd: sh stages/run stages/count.py ${key}
      deps:
        - data/clean/${item.words.corpus}
        - data/models/${item.base}
      params:
        - trim.${key}.words
        - data/pins.json: [code.count]
      outs:
        - data/counts/${key}

  trim:
    foreach: ${trim}
    do:
      cmd: sh stages/run stages/trim.py ${key}
      deps:
        - data/counts/${key}
        - data/models/${item.base}
      params:
        - trim.${key}
        - data/pins.json: [code.trim]
      outs:
        - data/models/${key}

  post_configure:
    foreach: ${tokenizers}
    do:
      cmd: sh stages/run stages/post_configure.py ${key}
      deps:
        - data/models/${item.model}
      params:
        - tokenizers.${key}
        - data/pins.json: [code.post_configure, "tokenizers.${key}"]
      outs:
        - data/tokenizers/${key}

  evaluate:
    foreach: ${evaluate}
    do:
      cmd: sh stages/run stages/evaluate.py ${key}
      deps:
        - data/clean/${item.corpus}
        - data/tokenizers  # deps cannot come from a list
      params:
        - evaluate.${key}
        - data/pins.json: [code.evaluate]
      outs:
        - data/reports/${key}/report.html
        - data/reports/${key}/manifest.json
      metrics:
        - data/reports/${key}/metrics.json: {cache: false}
      plots:
        - data/reports/${key}/curve.json:
            {cache: false, x: vocab_size, y: bytes_per_token, template: stages/curve.vl.json}

  chunk:
    foreach: ${chunks}
    do:
      cmd: sh stages/run stages/chunk.py ${key}
      deps:
        - data/clean/${item.corpus}
        - data/tokenizers/${item.tokenizer}
      params:
        - chunks.${key}
        - data/pins.json: [code.chunk]
      outs:
        - data/chunks/${key}

  publish:  # builds the release folder; only `make publish` uploads it
    foreach: ${publish}
    do:
      cmd: sh stages/run stages/publish.py ${key}
      deps:
        - data/${item.artifact}
      params:
        - publish.${key}
        - data/pins.json: [code.publish, "weights.${key}"]
      outs:
        - data/release/${key}
