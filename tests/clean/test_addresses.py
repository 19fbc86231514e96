"""The presets of replace."""

import pytest

from tokmill.clean.addresses import replace_emails, replace_ips


def both(text):
    return replace_ips(replace_emails(text))


def marked(text):
    """Each address stands between ⟦ and ⟧. Returns the text, and what must become of it."""
    parts = text.replace("⟧", "⟦").split("⟦")
    after = [("<email>" if "@" in p else "<ip>") if at % 2 else p for at, p in enumerate(parts)]
    return "".join(parts), "".join(after)


ADDRESSES = """\
Écrire à ⟦réné.test@example.org⟧, ⟦re\u0301ne\u0301@example.org⟧ ou ⟦jörg@müller.de⟧.
Пишите: ⟦иван@пример.рф⟧, ⟦ИВАН@ПРИМЕР.РФ⟧ или ⟦ivan@xn--e1afmkfd.xn--p1ai⟧
⟦δοκιμή@παράδειγμα.ελ⟧ ⟦संपर्क@डाटामेल.भारत⟧ ⟦علي@مثال.مصر⟧
邮箱：⟦用户@例子.中国⟧获取帮助，或⟦123456@qq.com⟧或⟦bob@example.org⟧谢谢.再见
連絡先は⟦田中@例え.jp⟧です。⟦ann@example.co.jp⟧まで
⟦홍길동@예시.한국⟧으로, 이메일⟦ann@example.kr⟧로 ติดต่อ⟦ann@example.co.th⟧ครับ
⟦a@b.co⟧ ⟦ANN@EXAMPLE.COM⟧ ⟦ann@studio.photography⟧ ⟦root@db.corp.internal⟧ ⟦a@b.test⟧
⟦ilya@math.ohio\\-state.edu⟧
mailto:⟦ann@example.org⟧?subject=x <⟦ann@example.org⟧> ⟦ann@example.com⟧(work)
Ask ⟦ann@example.de⟧.Then wait for ⟦bob@example.de⟧--or ⟦eve@example.de⟧.I will
peer addr:⟦2001:db8::5⟧ closed, IPv6:⟦2001:db8::1⟧, 地址:⟦2001:db8::7⟧。
src:⟦2001:db8:1:2:3:4:5:6⟧ face:⟦2001:db8:1:2:3:4:5:6⟧ addr:⟦::ffff:10.0.0.1⟧
⟦2001:db8::5⟧: refused, ⟦2001:db8::5⟧:54321, ⟦2001:db8:1:2:3:4:5:6⟧:443 addr:⟦fe80::1⟧%eth0
from ⟦192.0.2.7⟧. Then host:⟦10.1.2.3⟧:80 and 地址⟦10.1.2.3⟧端口
_⟦bob@example.com⟧_ __⟦b_b@example.de⟧__ ⟦bob@example.com⟧_2020.pdf ⟦bob@example.org⟧_old.txt
IP ⟦203.0.113.7⟧.54321 > ⟦10.0.0.1⟧.80: Flags, ⟦198.51.100.2⟧.443 > ⟦203.0.113.7⟧.5432: Flags
ip_⟦203.0.113.7⟧ access.log.⟦203.0.113.7⟧ ⟦10.0.0.1⟧_access.log ⟦192.168.001.010⟧ ⟦010.001.002.003⟧
⟦192.168.1.1⟧ Router
⟦10.0.0.1⟧. Next
⟦8.8.8.8⟧ Google
⟦10.1.2.3⟧ - - [10/Oct] and ⟦1.1.1.1⟧ is a resolver
⟦10.1.2.3⟧ GET /
⟦10.1.2.3⟧ localhost
server ⟦1.2.3.4⟧, routing table ⟦192.168.1.1⟧, ip.addr==⟦10.1.2.3⟧, http://⟦1.2.3.4⟧/ dev ⟦1.2.3.4⟧
"""
OTHERS = """\
y = a@b.weight + x@self.net(h) + q@k.transpose(0, 1) + a@b.T + a@b.mT + x@w.to(device)
a@b.data + a@np.dot(b, c) + x@model.net.weight + h@self.fc.bias
<img src='icon@2x.png'> logo@3x.webp logo@1.5x.ai react@18.2.0 lib@1.2.min.js getty@tty1.service
+@app.post("/") -@pytest.mark.fast "pass\\n@api.page" @app.route 装饰器@app.route
4.2.13.1. Setting the stones
4.2.13.1 Setting the stones
### 1.2.3.4 Установка
<h4>3.1.2.1 安装</h4>
See section 4.2.13.1, § 3.1.2.4, Table 2.1.1.3 and пункт 5.1.2.3.
Version 1.2.3.4, "version": "110.0.1.200", AssemblyVersion("1.0.0.0"), __version__ = '2.0.0.1'
opencv-python==4.8.0.76 Chrome/120.0.0.0 tool-1.2.3.4.tar.gz firmware 3.0.0.4 版本1.2.3.4
12:30:45 00:1a:2b:3c:4d:5e MD5:aa:bb:cc:dd:ee:ff:00:11:22:33:44:55:66:77:88:99
Sections 4.4.6.4 and 4.4.7.1; Avsnitt 4.2.13.1, ”Guidad”; novas-3.1.1.3, upgraded to 2.6.8.1
RFC 1122, 4.2.2.13 and RFC1122, 3.2.1.3; libcublas.so.12.1.3.1 tool_1.2.3.4
a@b.to_dense() q@k.is_cuda
1.3.6.1.2021 1.3.6.1.4.1.99.1.2.3 100.000.000.000 120.100.200.100.000 01.23.45.67.89 192.168.001.300
getopt -o a:b::c std::a::b Foo::add::dec x[1::2] x[2000::2]
"""


@pytest.mark.parametrize("line", ADDRESSES.splitlines())
def test_an_address_is_replaced_and_the_text_around_it_stays(line):
    text, expected = marked(line)
    assert both(text) == expected


@pytest.mark.parametrize("line", OTHERS.splitlines())
def test_code_file_names_versions_and_sections_stay(line):
    assert both(line) == line and both(f"Before\n{line}\n") == f"Before\n{line}\n"


@pytest.mark.parametrize("piece", ["a", "a.", "a@", "@a.b", ":", "1:", "1.", "字", "字@", " ", "."])
def test_a_long_run_of_what_addresses_are_made_of_stays(piece):
    text = f"{piece * 100_000}@{piece * 100_000}"
    assert both(text) == text
