"""Seeded Go templates over fixed values, for the comparison with Helm. Most are well typed; the rest must fail."""

import json
from random import Random
from typing import Any

STRINGS = (
    *("", "a", "web-prod", "Hello wide World", "  padded\t", "a,b,,c", "x/y/../z.tar.gz", "/", "two\nlines\n", "007"),
    *("12", "-3", "1.50", "2.0", "0x1F", "1e3", "true", "no", "~", "é世界", 'it\'s "q" <&>', "a: b", "# c", "- d"),
    *("2024-02-03", "1:30", "a\\b", "ß\x01", "aGk=", "word " * 25 + "end", " lead\nx", "x\n\n", "🙂", "%d", "*a", "="),
)
VALUES: dict[str, Any] = {
    "text": "eu-prod",
    "blank": "",
    "count": 3,
    "zero": 0,
    "large": 12345678,
    "ratio": -0.25,
    "tiny": 1.5e-7,
    "enabled": True,
    "disabled": False,
    "nothing": None,
    "zones": ["north", "south", "north"],
    "none": [],
    "mixed": [1, "two", None, [3.5], {"k": "v"}, False],
    "texts": list(STRINGS),
    "labels": {"app": "web", "a10": 1, "a9": 0, "B": None, "_c": "", "1": True, "a09": [], "y": {}},
    "nested": {"app": {"name": "db", "ports": [80, 443]}, "a9": 2, "_c": {"d": None}, "B": False, "y": {"z": 1}},
}
_KEYS = ("app", "a9", "B", "_c", "y", "absent", "name")
_FORMATS = "%v %s %d %q %t %f %5.2f %g %e %05d %-6s| %+d %8v %.2s %T %% %[1]v %3c %03s %+.1e %.3g".split()
_PATTERNS = (r"[a-z]+", r"^", r"(\w)(\w)?", r"o*", r"\s+", r"(?i)H(?P<n>.)", r"[,/]", r"\d$", "")
# In an expression, `@TYPE` is a random expression of that type, and `#NAME` is a random constant.
_EXPRESSIONS = {
    "string": """upper @string; lower @string; title @string; trim @string; trimAll @string @string; quote @any @any
        trimPrefix @string @string; trimSuffix @string @string; squote @any; cat @any @any; toString @any
        trunc @int @string; substr #small #small @string; repeat #small @string; replace @string @string @string
        indent #small @string; nindent #small @string; join @string @any; plural @string @string @int
        base @string; dir @string; clean @string; ext @string; b64enc @string; b64dec (b64enc @string); b32enc @string
        sha1sum @string; sha256sum @string; adler32sum @string; toJson @any; toPrettyJson @any; toRawJson @any
        toYaml @any; toYaml @map; mustToJson @any; print @any @any @any; println @any @any; printf #format @any
        printf #format @any @any; printf (print #format #format) @any; html @any; js @any; urlquery @any; kindOf @any
        typeOf @any; regexFind #pattern @string; regexReplaceAll #pattern @string "<$1|${2}x$1y$n$$>"; nospace " a b"
        regexReplaceAllLiteral #pattern @string "$1"; regexQuoteMeta @string; include "#NAME" @any
        tpl "{{ .v }}-{{ len . }}" (dict "v" @any); required "needed" $.text""",
    "int": "len @list; len @map; len @string; int @any; atoi @string",
    "int64": """add @any @any; add1 @any; sub @any @any; mul @any @any; div @any 7; mod @any -3; max @any @any @any
        min @any @any; int64 @any""",
    "float": "float64 @any; floor @any; ceil @float",
    "bool": """not @any; empty @any; eq @string @string @string; eq @int @int64; ne @float @float; lt @string @string
        le @int @int; gt @float @float; ge @int64 @int; eq @any nil; contains @string @string; all @any @any
        hasPrefix @string @string; hasSuffix @string @string; any @any @any; has @any @list; hasKey @map #key
        deepEqual @any @any; kindIs "string" @any; typeIs "float64" @any; regexMatch #pattern @string; isAbs @string""",
    "list": """list @any @any @any; list; append @list @any; prepend @list @any; concat @list @list; rest @list
        initial @list; reverse @list; compact @list; uniq @list; without @list @any; sortAlpha @any; toStrings @any
        splitList @string @string; until #small; untilStep @int #small -2; sortAlpha (keys @map); chunk 2 @list
        pluck #key @map @map; slice (list 1 @any 3) 1; regexFindAll #pattern @string @int
        regexSplit #pattern @string @int; fromJsonArray (toJson (append @list 1)); fromYamlArray (toYaml $.texts)""",
    "map": """dict #key @any #key @any; dict; pick @map #key #key; omit @map #key; set (deepCopy @map) #key @any
        unset (deepCopy @map) #key; merge (deepCopy @map) (deepCopy @map); fromJson (toJson @map)
        mergeOverwrite (deepCopy @map) (deepCopy @map); fromYaml (toYaml @map)""",
    "any": """default @any @any; coalesce @any @any; ternary @any @any @bool; and @any @any; or @any @any; first @list
        last @list; get @map #key; index @map #key; index $.mixed #small; dig #key @any @map; split @string @string
        splitn @string @int @string""",
}
_LEAVES = {
    "string": ["$.text", "$.blank", "$.nested.app.name", "`r\\aw`", r'"\x41\u00e9\101"', *map(json.dumps, STRINGS[:-4])]
    + [f"(index $.texts {index})" for index in range(len(STRINGS))],
    "int": "0 1 2 -1 -4 17 0x1f 017 1_000 0b11 +5 'a'".split(),
    "int64": ["(int64 2)", "(int64 $.large)"],
    "float": "$.count $.zero $.large $.ratio $.tiny 1.0 .5 -2.5e3 1e21 123456.789".split(),
    "bool": "true false $.enabled $.disabled".split(),
    "list": "$.zones $.none $.mixed $.nested.app.ports ($.nested.app).ports".split(),
    "map": "$.labels $.nested $.nested.app".split(),
    "any": ["$.nothing", "$.texts"],
}
_TYPES = (*_EXPRESSIONS, "string")
_TEXTS = ("", "x", " ", "\n", " a \n\t", "{ }", "é ")


class TemplateGenerator:
    def __init__(self, seed: int) -> None:
        self._random = Random(seed)
        self._name = f"defined{seed}"

    def generate_template(self) -> str:
        """Return a template whose dot is `VALUES`. Its `define` has a name that no other seed uses."""
        definition = self._create_action(f'define "{self._name}"') + "[{{ . }}]" + self._create_action("end")
        return definition + self._create_block(2, ["."], False)

    def _create_action(self, text: str) -> str:
        return self._random.choice(("{{", "{{ ", "{{- ", "{{\n")) + text + self._random.choice(("}}", " }}", " -}}"))

    def _create_block(self, depth: int, variables: list[str], is_in_loop: bool) -> str:
        variables = variables.copy()
        return "".join(
            self._random.choice(_TEXTS) + self._create_statement(depth, variables, is_in_loop)
            for _ in range(self._random.randint(1, 3))
        )

    def _create_statement(self, depth: int, variables: list[str], is_in_loop: bool) -> str:
        choose, action = self._random.choice, self._create_action
        value = self.create_pipeline("any", 2)
        match choose(("print", "print", "print", "variable", "other", *("if", "with", "range") * (depth > 0))):
            case "variable":
                name = choose(("$a", "$b"))
                operator = choose((":=", "=")) if name in variables else ":="
                variables.append(name)
                return action(f"{name} {operator} {value}")
            case "other":
                jumps = [action(f"if {value}") + action(word) + action("end") for word in ("break", "continue")]
                invocation = action(f'template "{self._name}" {value}')
                comment = choose(("{{/* }} */}}", "{{- /* a\nb */ -}}"))
                return choose((comment, invocation, *jumps * is_in_loop))
            case "if" | "with" as keyword:
                headers = [f"{keyword} {value}", f"else {keyword} {self.create_pipeline('any', 1)}", "else"]
                branches = (
                    action(header) + self._create_block(depth - 1, variables, is_in_loop)
                    for header in headers[: self._random.randint(1, 3)]
                )
                return "".join(branches) + action("end")
            case "range":
                names = choose(([], ["$a"], ["$b", "$a"]))
                items = choose(("3", *(self.create_pipeline(name, 1) for name in ("list", "list", "map", "map"))))
                header = action(f"range {', '.join(names)}{' := ' * bool(names)}{items}")
                alternative = choose(("", action("else") + self._create_block(0, variables, is_in_loop)))
                return header + self._create_block(depth - 1, variables + names, True) + alternative + action("end")
        return action(choose((value, value, value, choose(variables))))

    def create_pipeline(self, type_name: str, depth: int, is_operand: bool = False) -> str:
        random = self._random
        if type_name == "any" or random.random() < 0.01:
            type_name = random.choice(_TYPES)
        if depth == 0 or random.random() < 0.2:
            return random.choice(_LEAVES[type_name])
        constants = {
            "#small": str(random.randint(0, 4)),
            '"#NAME"': f'"{self._name}"',
            **{
                name: json.dumps(random.choice(options))
                for name, options in (("#format", _FORMATS), ("#pattern", _PATTERNS))
            },
        }
        words = random.choice(_EXPRESSIONS[type_name].replace("\n", ";").split(";")).split()
        is_piped = words[-1].startswith("@") and ")" not in words[-1] and random.random() < 0.3
        for index, word in enumerate(words):
            name = word.rstrip(")")
            if name.startswith("@"):
                words[index] = self.create_pipeline(name[1:], depth - 1, True) + word[len(name) :]
            elif name == "#key" or name in constants:
                words[index] = constants.get(name, json.dumps(random.choice(_KEYS))) + word[len(name) :]
        text = f"{words[-1]} | {' '.join(words[:-1])}" if is_piped else " ".join(words)
        return f"({text})" if is_operand else text
