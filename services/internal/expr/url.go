package expr

import (
	"fmt"
	"net/url"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// A URL's functions cost one unit each, so its length is bounded.
const maxURLLength = 8192

var urlType = &opaqueType[*url.URL]{
	celType: cel.OpaqueType("kubernetes.URL"),
	compare: func(a, b *url.URL) int { return strings.Compare(a.String(), b.String()) },
	parse: func(text string) (*url.URL, error) {
		if len(text) > maxURLLength {
			return nil, fmt.Errorf("the URL has %d bytes: the limit is %d", len(text), maxURLLength)
		}
		// Only the first refuses a relative URL, and only the second knows fragments.
		if _, err := url.ParseRequestURI(text); err != nil {
			return nil, fmt.Errorf("%.60q is no absolute URL or path", text)
		}
		return url.Parse(text)
	},
}

func urlFunctions() []cel.EnvOption {
	options := urlType.parsers("url", "isURL")
	for name, get := range map[string]func(*url.URL) string{
		"getScheme":      func(u *url.URL) string { return u.Scheme },
		"getHost":        func(u *url.URL) string { return u.Host },
		"getHostname":    (*url.URL).Hostname,
		"getPort":        (*url.URL).Port,
		"getEscapedPath": (*url.URL).EscapedPath,
	} {
		options = append(options, urlType.getter(name, cel.StringType, func(u *url.URL) ref.Val { return types.String(get(u)) }))
	}
	return append(options, urlType.getter("getQuery", cel.MapType(cel.StringType, cel.ListType(cel.StringType)), func(u *url.URL) ref.Val {
		return orderedAdapter{}.NativeToValue(u.Query())
	}))
}
