"""An OAuth 2.1 authorization server, and the MCP server that it protects, on loopback.

It is as strict as the real ones: PKCE and the resource are checked, a refresh token works once,
and a second use of one revokes everything.
"""

import base64
import hashlib
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit


class Authority(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.issuer = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.issuer}/mcp"
        self.lock = threading.Lock()
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.refreshes = self.replays = self.authorizations = 0
        self.protected = self.registers = self.consents = self.token_endpoint_up = True
        self.required_scope = "read"
        self.refresh_seconds = 0
        self.seen_authorization = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def expire_access_tokens(self):
        self.access.clear()

    def revoke_all(self):
        self.access.clear()
        self.refresh.clear()

    def issue(self, scope):
        access, refresh = secrets.token_hex(16), secrets.token_hex(16)
        self.access[access] = self.refresh[refresh] = scope
        return {
            "access_token": access,
            "refresh_token": refresh,
            "token_type": "Bearer",
            "expires_in": 3600,
            "scope": scope,
        }


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        issuer = self.server.issuer
        # Not at a well-known path: only the challenge leads here.
        if url.path == "/about":
            self.reply(
                200, {"resource": self.server.url, "authorization_servers": [issuer + "/as"]}
            )
        elif url.path == "/.well-known/oauth-authorization-server/as":
            self.reply(200, self.metadata(issuer))
        elif url.path == "/authorize-here":
            self.authorize(dict(parse_qsl(url.query)))
        else:
            self.reply(405 if url.path == "/mcp" else 404, {})

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        routes = {
            "/mcp": lambda: self.mcp(json.loads(body)),
            "/clients": lambda: self.register(json.loads(body)),
            "/tokens": lambda: self.token(dict(parse_qsl(body))),
            "/revoke": lambda: (self.server.revoke_all(), self.reply(200, {})),
        }
        routes.get(urlsplit(self.path).path, lambda: self.reply(404, {}))()

    def metadata(self, base):
        return {
            "issuer": f"{base}/as",
            "authorization_endpoint": f"{base}/authorize-here",
            "token_endpoint": f"{base}/tokens",
            "revocation_endpoint": f"{base}/revoke",
            "response_types_supported": ["code"],
            "grant_types_supported": ["authorization_code", "refresh_token"],
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": ["none", "client_secret_post"],
            **({"registration_endpoint": f"{base}/clients"} if self.server.registers else {}),
        }

    def register(self, client):
        client = {**client, "client_id": secrets.token_hex(8), "token_endpoint_auth_method": "none"}
        self.server.clients[client["client_id"]] = client
        self.reply(201, client)

    def authorize(self, query):
        self.server.authorizations += 1
        client = self.server.clients.get(query["client_id"], {"redirect_uris": []})
        if query["redirect_uri"] not in client["redirect_uris"]:
            return self.reply(400, {"error": "invalid_request"})
        code = secrets.token_hex(8)
        self.server.codes[code] = query
        answer = {"code": code} if self.server.consents else {"error": "access_denied"}
        location = f"{query['redirect_uri']}?{urlencode({**answer, 'state': query['state']})}"
        return self.reply(302, {}, Location=location)

    def token(self, form):
        server = self.server
        if not server.token_endpoint_up:
            return self.reply(503, {})
        client = server.clients.get(form.get("client_id"))
        if client is None or client.get("client_secret") != form.get("client_secret"):
            return self.reply(401, {"error": "invalid_client"})
        refreshing = form["grant_type"] == "refresh_token"
        scope = self.spend_refresh_token(form) if refreshing else self.spend_code(form)
        if scope is None or form.get("resource") != server.url:
            return self.reply(400, {"error": "invalid_grant"})
        return self.reply(200, server.issue(scope))

    def spend_code(self, form):
        asked = self.server.codes.pop(form["code"], {})
        digest = hashlib.sha256(form["code_verifier"].encode()).digest()
        proof = base64.urlsafe_b64encode(digest).decode().rstrip("=")
        return asked.get("scope", "") if asked.get("code_challenge") == proof else None

    def spend_refresh_token(self, form):
        with self.server.lock:
            scope = self.server.refresh.pop(form["refresh_token"], None)
            if scope is None:
                self.server.replays += 1
                self.server.revoke_all()
            else:
                self.server.refreshes += 1
        time.sleep(self.server.refresh_seconds)
        return scope

    def mcp(self, message):
        server = self.server
        authorization = self.headers.get("Authorization", "")
        server.seen_authorization.append(authorization)
        scope = server.access.get(authorization.removeprefix("Bearer "))
        challenge = f'Bearer resource_metadata="{server.issuer}/about"'
        challenge += f', scope="{server.required_scope if scope else "read"}"'
        if server.protected and scope is None:
            return self.reply(401, {}, **{"WWW-Authenticate": challenge})
        if server.protected and server.required_scope not in scope.split():
            challenge += ', error="insufficient_scope"'
            return self.reply(403, {}, **{"WWW-Authenticate": challenge})
        if "id" not in message:
            return self.reply(202, None)
        results = {
            "initialize": {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "tracker", "version": "1"},
            },
            "ping": {},
            "tools/list": {"tools": [{"name": "whoami", "inputSchema": {"type": "object"}}]},
            "tools/call": {"content": [{"type": "text", "text": f"scope: {scope}"}]},
        }
        if message["method"] in results:
            answer = {"result": results[message["method"]]}
        else:
            answer = {"error": {"code": -32601, "message": "Method not found"}}
        return self.reply(200, {"jsonrpc": "2.0", "id": message["id"], **answer})

    def reply(self, status, body, **headers):
        data = b"" if body is None else json.dumps(body).encode()
        self.send_response(status)
        headers |= {"Content-Type": "application/json", "Content-Length": str(len(data))}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
