from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin

POLICY = (
    "default-src 'none'; script-src 'self'; style-src {styles}; img-src 'self' data:; font-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
INLINE_STYLE_PAGES = {"jobs:terminal"}  # xterm.js writes style elements, and takes no nonce.


class ContentSecurityPolicy(MiddlewareMixin):
    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        inline = request.resolver_match and request.resolver_match.view_name in INLINE_STYLE_PAGES
        policy = POLICY.format(styles="'self' 'unsafe-inline'" if inline else "'self'")
        response.headers.setdefault("Content-Security-Policy", policy)
        return response
