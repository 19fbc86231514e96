"""The chart of bytes per token by vocabulary size."""

from tokmill.core.records import to_json
from tokmill.report.figures import CurvePoint


def draw_chart(curve: list[CurvePoint], colours: dict[str, str]) -> str:
    """An SVG whose layout never depends on measuring text, so not on the machine's fonts."""
    import altair as alt
    import vl_convert

    sizes = [point.vocab_size for point in curve]
    powers = [1 << n for n in range(min(sizes).bit_length() - 1, (max(sizes) - 1).bit_length() + 1)]
    powers = powers if len(powers) > 1 else [powers[0] // 2 or 1, powers[0] * 2]
    short = "datum.value < 1024 ? datum.value : datum.value / 1024 + 'k'"
    chart = (
        alt.Chart({"values": to_json(curve)}, width=480, height=270)
        .mark_line(point=alt.OverlayMarkDef(size=16), strokeWidth=2, aria=False)
        .encode(
            alt.X("vocab_size:Q", title="vocabulary size")
            .scale(type="log", base=2, domain=[powers[0], powers[-1]])
            .axis(values=powers, labelExpr=short),
            alt.Y("bytes_per_token:Q", title="bytes per token").scale(zero=False).axis(titleX=-38),
            alt.Color("tokenizer:N", legend=None).scale(
                domain=[*colours], range=[*colours.values()]
            ),
        )
        .properties(
            autosize=alt.AutoSizeParams(type="none", contains="content"),
            padding={"left": 54, "right": 16, "top": 8, "bottom": 44},
        )
        .configure(background="transparent", font="sans-serif")
        .configure_view(stroke=None)
        .configure_axis(
            labelOverlap=False,
            labelFlush=False,
            labelLimit=0,
            labelFontSize=13,
            titleFontSize=13,
            titleFontWeight="normal",
            labelColor="#78716c",
            titleColor="#78716c",
            gridColor="#78716c",
            gridOpacity=0.2,
            domain=False,
            ticks=False,
            labelPadding=6,
        )
        .configure_axisX(titleY=26)
    )
    return vl_convert.vegalite_to_svg(chart.to_dict(validate=False), allowed_base_urls=[])
