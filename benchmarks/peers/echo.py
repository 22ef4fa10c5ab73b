"""A bare FastAPI route that answers with its body. Argument: the port."""

import sys

import uvicorn
from fastapi import FastAPI

app = FastAPI()


@app.post("/echo")
async def echo(body: dict) -> dict:
    return body


uvicorn.run(app, port=int(sys.argv[1]), log_level="warning")
