package spec

import (
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/labelsync/labelsync/pkg/api/v1alpha1"
	"github.com/labelsync/labelsync/services/internal/source/rule/check"
)

// Term is one item of when, until or anyOf: a check or a list of alternatives, with its not and for.
type Term struct {
	// Path is where it stands in the spec, such as "until[0]".
	Path string
	// Text states what is so while the term holds.
	Text string
	// Either Check or AnyOf is set.
	Check check.Check
	AnyOf []Term
	Not   bool
	For   time.Duration
}

func (t Term) describe() (text string) {
	if t.Check != nil {
		text = t.Check.String()
	} else {
		texts := make([]string, len(t.AnyOf))
		for i, alternative := range t.AnyOf {
			texts[i] = alternative.Text
		}
		text = "(" + strings.Join(texts, ", or ") + ")"
	}
	if t.Not {
		text = "not (" + text + ")"
	}
	if t.For > 0 {
		text += " for " + t.For.String()
	}
	return text
}

func (c *compiler) terms(path *field.Path, stated []v1alpha1.Check) {
	c.AtMost(path, len(stated), maxTerms)
	for i, term := range stated {
		c.rule.Terms = append(c.rule.Terms, c.term(path.Index(i), term))
	}
}

func (c *compiler) term(path *field.Path, stated v1alpha1.Check) Term {
	term := Term{Path: strings.TrimPrefix(path.String(), "spec."), Not: stated.Not}
	checks := c.Compile(path, stated.BasicCheck)
	set := len(checks)
	if set > 0 {
		term.Check = checks[0]
	}
	if stated.AnyOf != nil {
		term.AnyOf = c.anyOf(path.Child("anyOf"), stated.AnyOf)
		set++
	}
	for _, inner := range append([]Term{term}, term.AnyOf...) {
		if object, isObject := inner.Check.(*check.Object); isObject {
			object.Negated = term.Not
		}
	}
	term.For = c.duration(path.Child("for"), stated.For)
	if set != 1 {
		c.Invalid(path, "set exactly one of "+strings.Join(check.Fields(), ", ")+" and anyOf")
	}
	if len(c.Errors) == 0 {
		term.Text = term.describe()
	}
	return term
}

func (c *compiler) anyOf(path *field.Path, stated []v1alpha1.BasicCheck) []Term {
	if len(stated) == 0 {
		c.Fail(field.Required(path, "list at least one check"))
	}
	c.AtMost(path, len(stated), maxTerms)
	terms := make([]Term, len(stated))
	for i, alternative := range stated {
		terms[i] = c.term(path.Index(i), v1alpha1.Check{BasicCheck: alternative})
	}
	return terms
}

func (c *compiler) duration(path *field.Path, stated *metav1.Duration) time.Duration {
	if stated == nil {
		return 0
	}
	if stated.Duration < 0 || stated.Duration > maxDuration {
		c.Fail(field.Invalid(path, stated.Duration.String(), "must be between 0 and 99999h"))
	}
	return stated.Duration
}
