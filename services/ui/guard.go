package ui

import (
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
)

const (
	localhost      = "localhost"
	tokenParameter = "token"
	policy         = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

func isLoopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return host == localhost || address.IsLoopback()
}

// guard keeps out the machine's other users, by a token, and other sites, by the Host header.
type guard struct{ token, cookie string }

func (g guard) protect(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Content-Security-Policy": policy, "X-Content-Type-Options": "nosniff", "Referrer-Policy": "no-referrer",
			"Cache-Control": "no-store", "Cross-Origin-Resource-Policy": "same-origin", "Cross-Origin-Opener-Policy": "same-origin",
		} {
			w.Header().Set(name, value)
		}
		// Any port will do, so that a tunnel may have another.
		if !isLoopback((&url.URL{Host: r.Host}).Hostname()) {
			http.Error(w, "labelsync ui answers only to localhost and loopback addresses.", http.StatusForbidden)
			return
		}
		// The cookie lets every other URL go without the token, so that those can be shared.
		if g.matches(r.URL.Query().Get(tokenParameter)) {
			http.SetCookie(w, &http.Cookie{Name: g.cookie, Value: g.token, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode})
		} else if cookie, err := r.Cookie(g.cookie); err != nil || !g.matches(cookie.Value) {
			http.Error(w, "First open the URL that 'labelsync ui' printed. Each run has a new token.", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (g guard) matches(token string) bool {
	return subtle.ConstantTimeCompare([]byte(token), []byte(g.token)) == 1
}
