"""Providers' responses, as their own references describe them."""

import json

from aiohttp import web

KEY = "k3y-for-tests-0123456789"


def openai(text, ending):
    finish = {"done": "stop", "cut": "length", "filtered": "content_filter"}[ending]
    message = {"role": "assistant", "content": text, "reasoning_content": "hmm"}
    usage = {"prompt_tokens": 20, "completion_tokens": 482, "total_tokens": 502}
    return {
        "id": "1",
        "object": "chat.completion",
        "model": "v1",
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": usage | {"completion_tokens_details": {"reasoning_tokens": 448}},
    }


def anthropic(text, ending):
    return {
        "id": "1",
        "type": "message",
        "role": "assistant",
        "model": "v1",
        "content": [
            {"type": "thinking", "thinking": "hmm", "signature": "s"},
            {"type": "text", "text": text},
        ],
        "stop_reason": {"done": "end_turn", "cut": "max_tokens", "filtered": "refusal"}[ending],
        "usage": {"input_tokens": 20, "output_tokens": 482},
    }


def gemini(text, ending):
    content = {"role": "model", "parts": [{"text": "hmm", "thought": True}, {"text": text}]}
    finish = {"done": "STOP", "cut": "MAX_TOKENS", "filtered": "SAFETY"}[ending]
    usage = {
        "promptTokenCount": 20,
        "candidatesTokenCount": 34,
        "thoughtsTokenCount": 448,
        "totalTokenCount": 502,
    }
    return {"candidates": [{"content": content, "finishReason": finish}], "usageMetadata": usage}


def ollama(text, ending):
    return {
        "model": "v1",
        "response": f"<think>hmm</think>\n{text}",
        "message": {"role": "assistant", "content": text, "thinking": "hmm"},
        "done": True,
        "done_reason": "length" if ending == "cut" else "stop",
        "prompt_eval_count": 20,
        "eval_count": 482,
    }


FORMATS = {
    "openai/my-model": openai,
    "anthropic/claude-haiku-4-5": anthropic,
    "gemini/gemini-3.5-flash": gemini,
    "ollama_chat/llama3": ollama,
    "ollama/llama3": ollama,
}
OPENAI, ANTHROPIC, GEMINI, *_ = FORMATS


def error(status, message, headers=None, **details):
    return lambda request: web.json_response(
        {"error": {"message": message, **details}}, status=status, headers=headers
    )


def document(body):
    return lambda request: web.json_response(body)


def dropped(request):
    request.transport.close()
    return web.Response()


def tool_call(model, name, arguments):
    body = FORMATS[model](None, "done")
    if model == OPENAI:
        call = {
            "id": "c2",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(arguments)},
        }
        body["choices"][0] |= {"finish_reason": "tool_calls"}
        body["choices"][0]["message"] |= {"tool_calls": [call]}
    elif model == ANTHROPIC:
        block = {"type": "tool_use", "id": "c2", "name": name, "input": arguments}
        body |= {"content": [block], "stop_reason": "tool_use"}
    elif model == GEMINI:
        body["candidates"][0]["content"]["parts"] = [{"functionCall": {"name": name, "args": arguments}}]
    else:
        calls = [{"function": {"name": name, "arguments": arguments}}]
        body["message"] = {"role": "assistant", "content": "", "tool_calls": calls}
        body["response"] = json.dumps({"name": name, "arguments": arguments})
    return body
