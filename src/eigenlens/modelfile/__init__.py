"""The model file: what every model holds, around its own part. See docs/model-file.md."""

import math
import tokenize
import zipfile
from pathlib import Path
from typing import BinaryIO

import numpy as np

from eigenlens import errors
from eigenlens.errors import InputError, prefix_errors
from eigenlens.linalg.certificate import Certificate
from eigenlens.methods.registry import METHODS
from eigenlens.model import Model, Schema
from eigenlens.model.fingerprint import Fingerprint
from eigenlens.model.record import Record, require
from eigenlens.modelfile.archive import read_archive, write_archive
from eigenlens.modelfile.migration import migrated
from eigenlens.preprocessing import Preprocessing

_DAMAGE = (
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    ArithmeticError,
    EOFError,
    RuntimeError,
)
_PLAIN = bool | int | float | str | None
_CERTIFICATE = (
    "solver",
    "passes",
    "tolerance",
    "converged",
    "approximate",
    "left_out",
    "count_reason",
)
_WARNINGS = {kind.__name__: kind for kind in (errors.AccuracyWarning, errors.KernelWarning)}


def write_model(file: BinaryIO, model: Model) -> None:
    """Write a model, provided that it could be read back. Equal models give equal bytes."""
    record = _record(model)
    try:
        _model(record)
    except _DAMAGE as error:
        raise InputError(f"The model cannot be saved: {error}. Fit it again.") from error
    write_archive(file, record.facts, record.arrays)


def read_model(path: Path) -> Model:
    """A saved model, checked through. Nothing in the file is run."""
    with prefix_errors(path):
        if not path.is_file():
            raise InputError("It is not a file." if path.exists() else "There is no such file.")
        try:
            with zipfile.ZipFile(path) as archive:
                return _model(Record(*migrated(*read_archive(archive, path.stat().st_size))))
        except (InputError, PermissionError):
            raise
        except (*_DAMAGE, OSError, zipfile.BadZipFile, tokenize.TokenError) as error:
            raise InputError(
                f"It is not a whole eigenlens model: it is cut short, altered, or another kind of "
                f"file ({error}). Copy or fit the model again."
            ) from error


def _plain(value: object) -> object:
    """A parameter as JSON can hold it. Anything else, such as a function, becomes None."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items() if isinstance(key, str)}
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, _PLAIN) else None


def _record(model: Model) -> Record:
    record, options, schema = Record(), model.options, model.schema
    (count, width), (variances, shares) = model.shape, model.explained()
    record.put(method=model.method, n_components=count, n_features=width, n_samples=model.n_samples)
    record.put(parameters={name: _plain(getattr(options, name)) for name in options.names()})
    record.facts.update(columns=schema.columns and list(schema.columns), labels=list(schema.labels))
    record.facts.update(item_shape=list(schema.item_shape) if schema.item_shape else None)
    if schema.numbers is not None and all(isinstance(n, int | float) for n in schema.numbers):
        record.put(numbers=list(schema.numbers))
    record.put(variances=model.variances, discarded_variance=float(model.discarded_variance))
    record.put(explained_variance=variances, explained_variance_ratio=shares)

    learned, training, certificate = model.preprocessing, model.fingerprint, model.certificate
    record.put(mean=learned.mean, scale=learned.scale, mean_remainder=learned.mean_remainder)
    record.put(ddof=learned.ddof, unstored_missing=learned.unstored_missing)
    names = "weight", "means", "variances", "weighted", "open_ended"
    record.section("training").put(**{name: getattr(training, name) for name in names})
    record.put(residuals=certificate.residuals, errors=certificate.errors)
    facts = {name: getattr(certificate, name) for name in _CERTIFICATE}
    record.section("certificate").put(**facts, reasons=list(certificate.reasons))
    record.put(warnings=[[type(warning).__name__, str(warning)] for warning in model.warnings])
    model.write(record)
    return record


def _model(record: Record) -> Model:
    """The model in a record of the current format, once its parts are known to fit together."""
    if (method := METHODS.get(name := record.typed("method", str))) is None:
        raise InputError(f"It holds a {name!r} model, which needs a newer eigenlens.")
    parameters = record.typed("parameters", dict)
    if unknown := set(parameters) - set(method.options_class.names()):
        raise InputError(f"Its parameter {min(unknown)!r} needs a newer eigenlens.")
    require(all(_plain(value) == value for value in parameters.values()), "a parameter is a list")
    require(
        ((variances := record.array("variances", record.shape[0])) >= 0).all(),
        "a variance is negative",
    )
    return method.model_class.read(
        record,
        method=name,
        options=method.options_class(**parameters),
        schema=_schema(record),
        preprocessing=_preprocessing(record),
        variances=variances,
        discarded_variance=record.number("discarded_variance"),
        certificate=_certificate(record),
        fingerprint=_fingerprint(record),
        warnings=tuple(
            _WARNINGS.get(kind, UserWarning)(str(message))
            for kind, message in record.typed("warnings", list)
        ),
    )


def _schema(record: Record) -> Schema:
    columns, numbers = record.items("columns", str), record.items("numbers", int | float)
    shape, width = record.items("item_shape", int), record.shape[1]
    for names in (columns, numbers):
        require(names is None or len(set(names)) == len(names) == width, "its names do not fit")
    fits = shape is None or (len(shape) < 64 and min(shape) > 0 and math.prod(shape) == width)
    require(fits, "its item shape does not fit")
    return Schema(columns, record.items("labels", str) or (), shape, numbers)


def _preprocessing(record: Record) -> Preprocessing:
    mean, scale, remainder = (
        record.optional(name, record.shape[1]) for name in ("mean", "scale", "mean_remainder")
    )
    require(scale is None or (scale > 0).all(), "scale is not positive")
    ddof, unstored_missing = record.number("ddof"), record.typed("unstored_missing", bool)
    return Preprocessing(mean, scale, remainder, ddof, unstored_missing)


def _fingerprint(record: Record) -> Fingerprint:
    training, width = record.section("training"), record.shape[1]
    return Fingerprint(
        record.integer("n_samples", 1),
        training.positive("weight"),
        training.optional("means", width),
        training.optional("variances", width),
        training.typed("weighted", bool),
        training.typed("open_ended", bool),
    )


def _certificate(record: Record) -> Certificate:
    facts, count = record.section("certificate"), record.shape[0]
    return Certificate(
        facts.typed("solver", str),
        facts.items("reasons", str) or (),
        facts.integer("passes"),
        record.array("residuals", count, finite=False),
        record.array("errors", count, finite=False),
        facts.number("tolerance"),
        facts.typed("converged", bool),
        facts.number("left_out"),
        facts.typed("approximate", bool),
        facts.typed("count_reason", str) if "count_reason" in facts else None,
    )
