"""A command's outputs appear together or not at all, and replace nothing that is someone else's."""

from bubbletool.outputs.claims import Outputs, beside
from bubbletool.outputs.files import PathLike, to_json, whole_file, write_json
from bubbletool.outputs.locks import sole_writer
from bubbletool.outputs.records import MANIFEST
from bubbletool.provenance import readable

__all__ = [
    "MANIFEST",
    "Outputs",
    "PathLike",
    "beside",
    "readable",
    "sole_writer",
    "to_json",
    "whole_file",
    "write_json",
]
