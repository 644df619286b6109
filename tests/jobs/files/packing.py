"""Archives as people make them. A value is a file's content, or a TarInfo's settings."""

import io
import tarfile
import zipfile


def link(target, type=tarfile.SYMTYPE):
    return {"type": type, "linkname": target}


def tar_of(entries, mode="w:gz"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as archive:
        for name, content in entries.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, dict):
                for setting, value in content.items():
                    setattr(member, setting, value)
                archive.addfile(member)
            else:
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def zip_of(entries, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def upload(console, name, content):
    return console.api.post("uploads/", files={"file": (name, content)}).raise_for_status().json()["id"]
