"""A web application whose users sign in with their face.

export VEILFACE_KEY=$(veilface api-key add wiki --role authenticate --for wiki)
uvicorn --app-dir examples sign_in_app:app --port 5000
"""

import os
import secrets
from html import escape
from typing import Annotated

import httpx2
from fastapi import Cookie, FastAPI, HTTPException, Request
from fastapi.responses import HTMLResponse, RedirectResponse

veilface = httpx2.Client(
    base_url=os.environ.get("VEILFACE_URL", "http://127.0.0.1:8000"),
    headers={"Authorization": f"Bearer {os.environ['VEILFACE_KEY']}"},
)
app = FastAPI(openapi_url=None)
sessions: dict[str, dict[str, str]] = {}  # Tie your accounts to `person_id`: names are reused.
FromCookie = Annotated[str, Cookie()]


@app.get("/")
def home(session: FromCookie = "") -> HTMLResponse:
    if user := sessions.get(session):
        return HTMLResponse(f"<h1>Signed in as {escape(user['person'])}</h1>")
    return HTMLResponse('<a href="/sign-in">Sign in with your face</a>')


@app.get("/sign-in")
def sign_in(request: Request) -> RedirectResponse:
    """Send the browser to the challenge. `state` ties the answer to this browser."""
    state = secrets.token_urlsafe()
    back = request.url_for("signed_in").include_query_params(state=state)
    page = veilface.post("/v1/sign-ins", json={"return_to": str(back)}).raise_for_status()
    response = RedirectResponse(page.json()["url"])
    response.set_cookie("expected", state, max_age=300, httponly=True, secure=back.is_secure)
    return response


@app.get("/signed-in")
def signed_in(
    request: Request, grant: str, state: str, expected: FromCookie = ""
) -> RedirectResponse:
    """Redeeming checks the signature, the time and the resource, and spends the grant."""
    if not expected or not secrets.compare_digest(state.encode(), expected.encode()):
        raise HTTPException(403, "this sign-in was started in another browser")
    redeemed = veilface.post("/v1/grants/redeem", json={"grant": grant})
    if not redeemed.is_success:
        raise HTTPException(403, redeemed.json()["message"])
    session = secrets.token_urlsafe()
    sessions[session] = redeemed.json()
    response = RedirectResponse("/")
    response.set_cookie("session", session, httponly=True, secure=request.url.is_secure)
    response.delete_cookie("expected")
    return response
