"""Writes small exports, and reads them back."""

import csv
import io
import json
import zipfile

from onmt_reat.corpus.formats.log import Account
from onmt_reat.corpus.formats.options import ReadOptions
from onmt_reat.corpus.reading import Source


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def as_jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def as_zip(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, as_bytes(content))
    return packed.getvalue()


def as_bytes(content):
    if isinstance(content, list | dict):
        content = json.dumps(content)
    return content if isinstance(content, bytes) else content.encode()


def write(folder, name, content):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(as_bytes(content))
    return folder / name


def read(folder, name, content, **options):
    return Source(write(folder, name, content), options=ReadOptions(**options)).read()


def pairs(*arguments, **options):
    return [pair for conversation in read(*arguments, **options) for pair in conversation]


def pairs_and_account(path, **options):
    account = Account()
    conversations = Source(path, options=ReadOptions(**options)).stream(account)
    return [pair for conversation in conversations for pair in conversation], account
