"""Which class `AutoTokenizer` of transformers 5 takes for a folder.

A class goes by its name without `Tokenizer` or `TokenizerFast`. Tests hold these lists to the
installed transformers.
"""

from fnmatch import fnmatchcase

from tokmill.core.records import Json

PLAIN = "PreTrained"  # the class that takes tokenizer.json as it is
ALIASES = {
    **dict.fromkeys(("TokenizersBackend", "PythonBackend", "Bloom"), PLAIN),
    **dict.fromkeys(("Electra", "LayoutLM", "Lxmert", "MobileBert", "SqueezeBert"), "Bert"),
    **dict.fromkeys(("Bart", "LED", "Longformer", "Mvp"), "Roberta"),
}

# The types of config.json for which the class that a folder names does not count
_OVERRULING = """
    arctic chatlm cohere_asr ernie4_5 ernie4_5_moe fuyu h2ovl_chat hyperclovax
    hyperclovax_vision_v2 hyperclovax_vlm internlm2 internlm3 iquestcoder jamba llava llava_next
    minicpm3 minicpmv minimax_m2 modernbert modernbert-decoder molmo molmo2 nemotron nvfp4
    opencua openvla paddleocr_vl phi3 phi3_v phimoe qwen2 qwen3_5 qwen3_5_moe qwen3_5_moe_text
    qwen4_exp siglip2 smolvlm step3_vl vipllava"""
_TYPES = {
    PLAIN: """
        EvollaModel aria beam bigbird_pegasus canary flex_olmo glm glm4 glm4_moe glm4_moe_lite
        glm4v glm4v_moe glm_image glmasr got_ocr2 gpt_bigcode gradium_phonon_tts granite
        granitemoe granitemoehybrid granitemoeshared kimi_k25 kimi_linear kosmos-2 mimo_v2_flash
        minicpm_ocr minicpmv4_6 minicpmv4_7 ministral ministral3 mistral mistral3 mistral_large4
        mixtral nemo_speechlm nystromformer olmo2 olmo3 olmo_hybrid omniasr pegasus_x persimmon
        pix2struct pixtral pocket_tts stablelm umt5 voxtral voxtral_realtime xlm-roberta-xl""",
    "Bert": """
        align bark bert blip bros chinese_clip convbert distilbert electra ernie flava git
        grounding-dino layoutlm lxmert megatron-bert mm-grounding-dino mobilebert nezha
        nomic_bert qdqbert realm retribert squeezebert tvp vilt visual_bert""",
    "Cohere": "aya_vision cohere cohere2",
    "CodeLlama": "code_llama",
    "Deberta": "deberta",
    "Gemma": """
        diffusion_gemma gemma gemma2 gemma3 gemma3_text gemma3n gemma3n_text recurrent_gemma
        shieldgemma2 t5gemma zaya""",
    "GPT2": """
        blip-2 codegen dbrx emu3 gpt2 gpt_neo gptj hyperclovax_vision_v2 instructblip
        instructblipvideo jais2 opt phi starcoder2""",
    "GPTNeoX": "falcon_mamba gpt_neox mamba mamba2 mpt olmo olmoe rwkv xlstm",
    "Llama": "idefics idefics2",
    "MPNet": "mpnet",
    "Qwen2": """
        audioflamingo3 colqwen2 cosmos3_omni dots3_note fun_asr_nano hunyuan_vl internvl
        lighton_ocr llava_onevision1_5 moss_transcribe_diarize ovis2 qianfan_ocr qwen2
        qwen2_5_omni qwen2_5_vl qwen2_audio qwen2_moe qwen2_vl qwen3 qwen3_asr qwen3_moe
        qwen3_next qwen3_omni_moe qwen3_vl qwen3_vl_moe vibevoice""",
    "Qwen3_5": """
        qwen3_5 qwen3_5_moe qwen3_5_moe_text qwen3_5_text qwen4 qwen4_exp qwen4_moe
        qwen4_moe_text qwen4_text""",
    "Roberta": """
        bart bridgetower clap data2vec-text florence2 ibert led lilt longformer mega mra mvp
        roberta roberta-prelayernorm""",
    "Siglip2": "siglip2",
    "T5": "mt5 musicgen musicgen_melody switch_transformers t5",
    "XLMRoberta": "gte jina_embeddings_v3 metaclip_2 trocr xlm-roberta xmod",
}
OVERRULING = frozenset(_OVERRULING.split())
CLASS_OF_TYPE = dict.fromkeys(OVERRULING, PLAIN) | {
    kind: name for name, kinds in _TYPES.items() for kind in kinds.split()
}
PLAIN_REPOS = (
    "deepseek-ai/deepseek-r1-distill-llama-*",
    "deepseek-ai/deepseek-coder-*",
    "allenai/dolma2-tokenizer",
    "google/umt5-small",
    "naver-clova-ix/donut-*",
    "salesforce/blip2-opt-*",
    "salesforce/blip2-flan-t5-*",
    "salesforce/instructblip-flan-t5-*",
    "stepfun-ai/step-3.7-*",
)


def forced_class(network: Json) -> str | None:
    """The class that a config.json brings, whichever the tokenizer's own files name."""
    kind = str(network.get("model_type"))
    name = CLASS_OF_TYPE.get(kind)
    return name if name == PLAIN or OVERRULING & {kind, str(network.get("model_name"))} else None


def class_of(config: Json, network: Json, repo: str, is_byte_level: bool) -> str | None:
    """From tokenizer_config.json and config.json. None if they name none, or no type we know."""
    stated = config.get("tokenizer_class") or network.get("tokenizer_class") or ""
    name = stated.removesuffix("Fast").removesuffix("Tokenizer")
    if not has_own_code(config):
        if any(fnmatchcase(repo.lower(), each) for each in PLAIN_REPOS):
            return PLAIN
        if forced := forced_class(network):
            return forced
        if name == "Llama" and is_byte_level:
            return PLAIN
    return ALIASES.get(name, name) or CLASS_OF_TYPE.get(str(network.get("model_type")))


def has_own_code(config: Json) -> bool:
    classes = config.get("auto_map") or {}
    return isinstance(classes, list) or bool(classes.get("AutoTokenizer"))
