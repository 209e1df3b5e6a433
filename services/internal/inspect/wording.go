package inspect

import (
	"cmp"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/inspect/phrase"
	"github.com/labelsync/labelsync/services/internal/plan"
)

// ValueShown is how much of a value a line of text shows. Annotations can be long.
const ValueShown = 80

// Text writes an entry as kubectl takes it, after its kind.
func (k Key) Text(value string) string {
	text := string(k.Kind)
	if k.Name != "" {
		text += " " + k.Name
	}
	if value != "" {
		text += "=" + phrase.Shorten(value, ValueShown)
	}
	if k.Effect != "" {
		text += ":" + string(k.Effect)
	}
	return text
}

// SourceText names a source, with its claim if it has one.
func SourceText(source, claim string) string {
	if claim == "" {
		return source
	}
	return source + " (claim " + claim + ")"
}

// Text is the note as one line, without its reason.
func (n Note) Text() string {
	text := n.Message
	if n.Kind != "" {
		text = n.Key.Text("") + ": " + text
	}
	if n.Source != "" {
		text = SourceText(n.Source, n.Claim) + ": " + text
	}
	return text
}

// ChangedKey is the entry that a change is about.
func ChangedKey(change api.EntryChange) Key {
	return Key{Kind: plan.Kind(change.Kind), Name: change.Key, Effect: corev1.TaintEffect(change.Effect)}
}

// ChangeText is the entry that a change sets or removes.
func ChangeText(change api.EntryChange) string {
	value := cmp.Or(change.Value, change.Previous, new(""))
	text := ChangedKey(change).Text(*value)
	if change.Value != nil && change.Previous != nil {
		text += " (was " + strconv.Quote(phrase.Shorten(*change.Previous, ValueShown)) + ")"
	}
	return text
}

// signedNote is a claim's note with the user who made the claim. Either may be empty.
func signedNote(note, user string) string {
	switch {
	case user == "":
		return note
	case note == "":
		return "by " + user
	}
	return note + " (by " + user + ")"
}
