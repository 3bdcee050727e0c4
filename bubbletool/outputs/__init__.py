"""A command's outputs appear together or not at all, and replace nothing that is someone else's."""

from bubbletool.outputs.claims import Outputs, beside
from bubbletool.outputs.earlier import check_output, whole_folder
from bubbletool.outputs.files import PathLike, sole_writer, to_json, whole_file, write_json
from bubbletool.outputs.records import MANIFEST
from bubbletool.provenance import readable

__all__ = [
    "MANIFEST",
    "Outputs",
    "PathLike",
    "beside",
    "check_output",
    "readable",
    "sole_writer",
    "to_json",
    "whole_file",
    "whole_folder",
    "write_json",
]
