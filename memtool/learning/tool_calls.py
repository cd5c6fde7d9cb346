"""What a hook's payload says about a tool call: which files it touched, and why it failed.

The hook command asks this after every tool call, so it imports nothing, not even `re`.
"""

import os

_PATH_KEYS = ("file_path", "filePath", "path", "notebook_path", "absolute_path", "target_file")
_PATCH_LINES = ("*** Update File: ", "*** Add File: ", "*** Move to: ")
_BETWEEN_WORDS = str.maketrans(dict.fromkeys(";|&<>()=", " "))
_MOST_WORDS = 200
_TAIL = 2**18  # bytes of a transcript in which an exit code is looked for
_SOUNDS_FAILED = ("command not found", "no such file", "permission denied", "error:", "fatal:", "npm err")


def _part(fields: object, *keys: str) -> object:
    """The first of these fields that is not empty."""
    return next(filter(None, map(fields.get, keys)), None) if isinstance(fields, dict) else None


def _text(fields: object, *keys: str) -> str:
    return found if isinstance(found := _part(fields, *keys), str) else ""


def files(fields: object, folder: str) -> list[str]:
    """The absolute paths of the files that a call read, edited or named. `folder` is for want of a `cwd`."""
    inside = _text(_part(fields, "tool_input"), "workdir", "dir_path", "working_directory")
    folder = os.path.join(_text(fields, "cwd") or folder, inside)
    found = (os.path.normpath(os.path.join(folder, path)) for path in _paths(fields))
    return list(filter(os.path.isfile, dict.fromkeys(found)))


def _paths(fields: object) -> list[str]:
    """What may be a file's path: a tool's argument, a file in a patch, or any word of a shell command."""
    given = _part(fields, "tool_input", "toolArgs")
    if path := _text(given, *_PATH_KEYS):
        return [path]
    text = given if isinstance(given, str) else _text(given, "command", "patchText", "input")
    if "*** Begin Patch" in text:
        return [line.partition(": ")[2].strip() for line in text.split("\n") if line.startswith(_PATCH_LINES)]
    line = text.partition("<<")[0]  # what follows is a document's text
    quoted = line.split('"')[1::2] + line.split("'")[1::2]
    return [*(word.strip("\"'") for word in line.translate(_BETWEEN_WORDS).split()), *quoted][:_MOST_WORDS]


def error(fields: object) -> str:
    """Why the tool failed, or "". Most agents report a failed command as a call that went well."""
    if _part(fields, "is_interrupt"):
        return ""
    response = _part(fields, "tool_response", "toolResult", "tool_output")
    reported = _text(fields, "error", "error_message") or _text(_part(response, "error"), "message")
    if reported := reported or _text(response, "error"):
        return reported
    if _text(fields, "tool_name", "toolName").lower() not in (
        "bash",
        "shell",
        "powershell",
        "run_shell_command",
    ):
        return ""
    if output := _text(response, "llmContent"):  # Gemini CLI
        printed = output.rpartition("\nExit Code: ")[0].removeprefix("<untrusted_context>\n")
        return printed.removeprefix("Output: ") if _has_failed(output, "\nExit Code: ") else ""
    if output := _text(response, "textResultForLlm"):  # Copilot
        rest, _, last = output.rstrip().rpartition("\n")
        return rest if last.startswith("<") and _has_failed(last, " exit code ") else ""
    if not isinstance(response, str):
        return ""
    if _part(fields, "tool_output"):  # Cursor, as JSON in a string
        return response if _has_failed(response, '"exitCode":') else ""
    return response if _failed_in_codex(fields, response) else ""


def _has_failed(text: str, label: str) -> bool:
    """Whether the exit code after the last such label is not 0."""
    _, found, code = text.rpartition(label)
    return bool(found) and code.lstrip().startswith(tuple("-123456789"))


def _failed_in_codex(fields: object, output: str) -> bool:
    """Codex gives only the output. Its transcript has the exit code, unless that is not written yet."""
    transcript, call = _text(fields, "transcript_path"), _text(fields, "tool_use_id")
    if call and os.path.isfile(transcript):
        with open(transcript, "rb") as file:
            file.seek(max(0, os.path.getsize(transcript) - _TAIL))
            for line in reversed(file.read().decode("utf-8", "replace").split("\n")):
                if f'"{call}"' in line and '"exit_code":' in line:
                    return _has_failed(line, '"exit_code":')
    last_lines = "\n".join(output.rstrip().rsplit("\n", 3)[-3:]).lower()
    return any(sign in last_lines for sign in _SOUNDS_FAILED)
