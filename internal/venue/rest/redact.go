package rest

import (
	"net/url"
	"strings"
)

// Redact returns err with the secrets left out of its text, since a broker may quote a
// request and a library its URL. It returns nil for nil.
func Redact(err error, secrets ...string) error {
	if err == nil {
		return nil
	}
	return redacted{error: err, text: Without(err.Error(), secrets...)}
}

// Without returns text with the secrets left out. Use it before cutting text short.
func Without(text string, secrets ...string) string {
	for _, secret := range secrets {
		if secret != "" {
			text = strings.NewReplacer(secret, "[secret]", url.QueryEscape(secret), "[secret]").Replace(text)
		}
	}
	return text
}

type redacted struct {
	error
	text string
}

func (r redacted) Error() string { return r.text }
func (r redacted) Unwrap() error { return r.error }
