"""The playground and `/docs`. Their policy lets them load nothing from anywhere else."""

import mimetypes
from pathlib import Path

import fastapi_offline
from fastapi import FastAPI, HTTPException
from starlette.responses import HTMLResponse, Response

PLAYGROUND_DIRECTORY = Path(__file__).parents[1] / "playground"
SWAGGER_DIRECTORY = Path(fastapi_offline.__file__).parent / "static"
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "connect-src 'self'; media-src blob:; img-src data:; frame-ancestors 'none'"
)


def add_pages(app: FastAPI) -> None:
    """Serve the files from memory, so that a slow download holds no file descriptor."""
    playground_page = (PLAYGROUND_DIRECTORY / "index.html").read_bytes()
    docs_page = (PLAYGROUND_DIRECTORY / "docs.html").read_bytes()
    headers = {"Content-Security-Policy": POLICY}
    paths = (*SWAGGER_DIRECTORY.glob("swagger-*"), *PLAYGROUND_DIRECTORY.glob("static/*"))
    assets = {path.name: (path.read_bytes(), mimetypes.guess_type(path)[0]) for path in paths}

    @app.get("/", include_in_schema=False)
    async def get_playground() -> Response:
        return HTMLResponse(playground_page, headers=headers)

    @app.get("/docs", include_in_schema=False)
    async def get_docs() -> Response:
        return HTMLResponse(docs_page, headers=headers)

    @app.get("/static/{name}", include_in_schema=False)
    async def get_asset(name: str) -> Response:
        if name not in assets:
            raise HTTPException(404)
        content, media_type = assets[name]
        return Response(content, media_type=media_type)
