"""Works out from a repository's file names which models it offers, and chooses one."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from ....providers.catalog.downloaded import SHARD
from ....providers.hub import File, Repository, is_safe_path
from ...base.errors import GalleyError, UsageError

# About four bits a weight is the usual balance of size and quality. Q4_K_M is llama.cpp's default too.
PREFERRED = ("Q4_K_M", "Q4_K_XL", "Q4_K_S", "Q4_K", "IQ4_XS", "MXFP4", "Q4_0", "Q5_K_M", "Q6_K", "Q8_0")
MAX_CHOICES = 60  # In one error.

_QUANTIZATION = re.compile(
    r"(?<![A-Z0-9])(?:UD-)?(?:[IT]?Q\d(?:_(?:[0-8K]|NL|X*[SML]))+|BF16|FP?(?:16|32)|MXFP4(?:_MOE)?)(?![A-Z0-9])"
)
_COMPANION = re.compile(r"mmproj|(^|/)mtp-", re.IGNORECASE)  # A projector for images, or a draft model.


@dataclass(frozen=True)
class Variant:
    label: str  # The quantization, or the file's name where that does not tell the variants apart.
    quantization: str
    files: list[File]

    def is_named(self, name: str) -> bool:
        paths = (path for file in self.files for path in (file.name, file.name.rpartition("/")[2]))
        return name.upper() in (self.quantization, self.quantization.removeprefix("UD-"), *map(str.upper, paths))


def choose(repository: Repository, wanted: str) -> Variant:
    """`wanted` is a quantization or a file's name, in any letter case. If it is empty, a default is chosen."""
    if not (variants := _variants(repository)):
        raise UsageError(f"{repository.id} has no GGUF model that Galley can save. Try `galley models search`.")
    matches = (_matches(variants, name) for name in ([wanted] if wanted else PREFERRED))
    found = next(filter(None, matches), [] if wanted else variants)
    if len(found) != 1:
        problem = "has several models that fit" if found else f'has no quantization "{wanted}"'
        choices = _choices(found or variants)
        raise UsageError(f"{repository.id} {problem}. Put one of these after its name and a colon: {choices}.")
    (variant,) = found
    shards = [shard for file in variant.files if (shard := SHARD.search(file.name))]
    if [int(shard["number"] or 1) for shard in shards] != list(range(1, int(shards[0]["count"] or 1) + 1)):
        raise GalleyError(f"{repository.id} lacks some of the files of {variant.label}. Choose another quantization.")
    return variant


def _matches(variants: list[Variant], name: str) -> list[Variant]:
    return [it for it in variants if it.label.upper() == name.upper()] or [it for it in variants if it.is_named(name)]


def _variants(repository: Repository) -> list[Variant]:
    groups: defaultdict[str, list[File]] = defaultdict(list)
    for file in sorted(repository.files, key=lambda file: file.name):
        if SHARD.search(file.name) and is_safe_path(file.name) and not _COMPANION.search(file.name):
            groups[SHARD.sub("", file.name)].append(file)
    quantizations = {stem: "".join(_QUANTIZATION.findall(stem.upper())[-1:]) for stem in groups}
    counts = Counter(quantizations.values())
    variants: list[Variant] = []
    for stem, quantization in quantizations.items():
        label = quantization if quantization and counts[quantization] == 1 else stem.replace("/", "-")
        # Some repositories have a model both in one file and split.
        files = [file for file in groups[stem] if file.name[: -len(".gguf")] == stem][:1] or groups[stem]
        if is_safe_path(label) and (quantization or "imatrix" not in stem.lower()):  # That one is calibration data.
            variants.append(Variant(label, quantization, files))
    return variants


def _choices(variants: list[Variant]) -> str:
    sizes = sorted((sum(file.size for file in it.files), it.label) for it in variants)
    rest = f", and {len(sizes) - MAX_CHOICES} more" if len(sizes) > MAX_CHOICES else ""
    return ", ".join(f"{label} ({size / 1e9:.1f} GB)" for size, label in sizes[:MAX_CHOICES]) + rest
