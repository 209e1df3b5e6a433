package table

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"

	"github.com/labelsync/labelsync/pkg/api"
	"github.com/labelsync/labelsync/services/internal/claim"
)

var hosts = Mapping{
	Prefix: "cmdb.", NodeColumn: "Host", By: ByName,
	Labels: map[string]string{"example.com/rack": "Rack"}, Annotations: map[string]string{"example.com/room": "Room name"},
}

const plain = "Host,Rack,Note,Room name\nw1,007,x,\"Zürich, \"\"old\"\"; 2\"\nw2,,x,1.10\nw3,TRUE,x,\n"

func claimsOf(rows []Row) (claims []api.Claim) {
	for _, r := range rows {
		claims = append(claims, r.Claim)
	}
	return claims
}

func TestTablesAsSpreadsheetsSaveThem(t *testing.T) {
	want := []api.Claim{
		{
			Name: "cmdb.w1", Node: api.ClaimTarget{Name: "w1"},
			Labels: map[string]string{"example.com/rack": "007"}, Annotations: map[string]string{"example.com/room": `Zürich, "old"; 2`},
		},
		{Name: "cmdb.w2", Node: api.ClaimTarget{Name: "w2"}, Annotations: map[string]string{"example.com/room": "1.10"}},
		{Name: "cmdb.w3", Node: api.ClaimTarget{Name: "w3"}, Labels: map[string]string{"example.com/rack": "TRUE"}},
	}
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(plain) }
	separated := func(separator string) string { return with(", ", ", ", ",", separator) }
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(separated("\t"))
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"plain":                   plain,
		"Excel's CSV UTF-8":       "\ufeff" + with("Host", `"Host"`, "\n", "\r\n"),
		"Excel's semicolons":      "sep=;\r\n" + separated(";"),
		"Excel's Unicode Text":    utf16,
		"Excel's short rows":      with("TRUE,x,", "TRUE"),
		"Google's unquoted tabs":  "Host\tRack\tNote\tRoom name\r\nw1\t007\t19\" wide\tZürich, \"old\"; 2\r\nw2\t\t\t1.10\r\nw3\tTRUE\t\t",
		"old Mac line ends":       with("\n", "\r"),
		"a title":                 "Host,,,\n\"Racks; 19\"\", 2026\",,,\n\n" + plain,
		"blank rows":              with("w2", "\n  \n,,,\n,,a remark,\nw2") + ",,,\n\n",
		"case and padding":        with("Host,Rack", " HOST\u00a0,rack ", "Room name", "\"room\n Name\"", "w1,007,x,", "\u200bW1 , 007 ,x, "),
		"a full-width header":     with("Rack", "Ｒａｃｋ"),
		"decomposed accents":      with("ü", "u\u0308"),
		"an unread code page":     with(",x,", ",caf\xe9,"),
		"an empty last column":    with("\n", ",\n"),
		"a Markdown fence":        "```csv\n" + plain + "```",
		"a wrapped second header": with("w2", "Host,Rack,Remark,\"Room\nname\"\nw2"),
		"two exports":             "\ufeff" + with("w2", "\ufeffHOST,Rack,Remark,Room name\nw2"),
	} {
		rows, err := hosts.Read(strings.NewReader(text))
		if diff := cmp.Diff(want, claimsOf(rows)); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestABadFileNamesItsCause(t *testing.T) {
	const head = "Host,Rack,Room name\n"
	for text, want := range map[string]string{
		"PK\x03\x04\x14\x00":                    "workbook",
		"\xd0\xcf\x11\xe0\xa1\xb1":              "workbook",
		"<?xml version=\"1.0\"?>\n<Workbook>\n": "workbook in XML",
		head + "w1,r,a\nRack,Host,Room name\n":  "row 3 is a second header",
		"\ufeff \n":                             "it is empty",
		"Export\n\nHost;Rak;Room name\nw1;r;\n": `no column "Rack"; row 3 has "Host", "Rak", "Room name"`,
		"Host|Rack|Room name\n":                 "commas, semicolons or tabs",
		"Host,Rack,R\xe4ume\n":                  "not UTF-8",
		"Host,Rack,Room name,rack\n":            `"Rack" twice, as columns 2 and 4`,
		"Host,Rack,Room name,\"Note\nw1,r,x\n":  "row 1: a cell begins with a quote",
		head + "w1,r,Z\xfcrich\n":               "row 2, column Room name: \"Z\\xfcrich\" is not UTF-8",
		head + "w1,r,a\x00\n":                   "control character",
		head + "w1,r,Zürich, hall 2\n":          "row 2: it has 4 cells, and the header has 3",
		head + "w1,r,\"a\nw2,r,b\n":             "row 2: a cell begins with a quote",
		head + "w1,19\",\"a\nw2,r,b\n":          "row 2: a cell begins with a quote",
		head + "w1,19\",\"a\n":                  "row 2: a cell begins with a quote",
		head + "w1,r,a\n\nHost,Row\nw2,b\n":     "row 4 is a second header, with other columns",
		head + "w1,r,a\nw2,r":                   "row 3: the file ends after 2 of the row's 3 cells",
		head + "w1;r;a\n":                       `row 2, column Host: "w1;r;a" is not a Node's name`,

		head + "w1,r," + strings.Repeat("x", claim.MaxEntryBytes): "row 2: the claim's annotations",
	} {
		if rows, err := hosts.Read(strings.NewReader(text)); rows != nil || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.80q:\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestAllBadCellsAreListedByTheirRowInTheSheet(t *testing.T) {
	_, err := hosts.Read(strings.NewReader("Title\n\nHost,Rack,Room name\nw1,r,\"two\nlines\"\n\nW1,a b,\n,r,\nw_2,#N/A,\nw1,,\n"))
	var places []string
	for line := range strings.Lines(fmt.Sprint(err)) {
		place, _, _ := strings.Cut(line, ":")
		places = append(places, strings.TrimSpace(place))
	}
	want := []string{
		"it has 6 mistakes, so nothing is stored", "row 6, column Host", "row 6, column Rack", "row 7, column Host",
		"row 8, column Host", "row 8, column Rack", "row 9, column Host",
	}
	if !slices.Equal(places, want) || !strings.Contains(err.Error(), `"W1" is repeated: row 4`) {
		t.Errorf("got %v", err)
	}
}

func TestEachWayToNameANode(t *testing.T) {
	node := &corev1.Node{
		Spec:   corev1.NodeSpec{ProviderID: "aws:///Zone/I-1"},
		Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Address: "2001:db8::1"}}},
	}
	node.Name = "w1"
	for by, c := range map[By]struct {
		cell, again string
		want        api.ClaimTarget
	}{
		ByName:       {"W1", "w1", api.ClaimTarget{Name: "w1"}},
		ByAddress:    {"[2001:DB8::1]:9100", "2001:db8:0::1", api.ClaimTarget{Address: "[2001:DB8::1]:9100"}},
		ByProviderID: {"AWS:///zone/i-1", "aws:///zone/I-1", api.ClaimTarget{ProviderID: "AWS:///zone/i-1"}},
		ByInstanceID: {"I-1", "i-1", api.ClaimTarget{InstanceID: "I-1"}},
	} {
		m := hosts
		m.By = by
		text := "Host,Rack,Room name\n" + c.cell + ",r,\n"
		rows, err := m.Read(strings.NewReader(text))
		if err != nil || rows[0].Claim.Node != c.want || !slices.Contains(by.Keys(node), rows[0].Key) {
			t.Errorf("by %s: got %+v, %v", by, rows, err)
		}
		if _, err := m.Read(strings.NewReader(text + c.again + ",r,\n")); !strings.Contains(fmt.Sprint(err), "repeated") {
			t.Errorf("by %s, a repeat gave %v", by, err)
		}
	}
}

func TestTheLimitOfRows(t *testing.T) {
	var text strings.Builder
	text.WriteString("Host,Rack,Room name\n")
	for i := range claim.MaxPerInventory {
		fmt.Fprintf(&text, "w%d,r,\n,,\n", i)
	}
	if rows, err := hosts.Read(strings.NewReader(text.String())); err != nil || len(rows) != claim.MaxPerInventory {
		t.Errorf("got %d rows, %v", len(rows), err)
	}
	if _, err := hosts.Read(strings.NewReader(text.String() + "last,r,\n")); !strings.Contains(fmt.Sprint(err), "10001 rows, and the limit is 10000") {
		t.Errorf("got %v", err)
	}
}

func TestTheLimitOfBytes(t *testing.T) {
	const head, last = "Note,Host,Rack,Room name\n", ",w1,r,a\n"
	text := head + strings.Repeat("x", MaxFileBytes-len(head+last)) + last
	if rows, err := hosts.Read(strings.NewReader(text)); err != nil || len(rows) != 1 {
		t.Errorf("got %d rows, %v", len(rows), err)
	}
	if _, err := hosts.Read(strings.NewReader(text + "\n")); !strings.Contains(fmt.Sprint(err), "limit of 32 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestTheLimitOfRowsAboveTheHeader(t *testing.T) {
	text := strings.Repeat("a remark\n", maxHeaderRow-1) + plain
	if rows, err := hosts.Read(strings.NewReader(text)); err != nil || len(rows) != 3 {
		t.Errorf("got %d rows, %v", len(rows), err)
	}
	if _, err := hosts.Read(strings.NewReader("\n" + text)); !strings.Contains(fmt.Sprint(err), "in its first 1000 rows") {
		t.Errorf("got %v", err)
	}
}

// Whole rows that are lost are left to the inventory's guard.
func TestACutAtAnyByteChangesNoValue(t *testing.T) {
	const text = "Host,Rack,Room name,Note\r\nw10,r10,\"hall 1,\r\n\"\"old\"\"\",x\r\nw20,r20,Zürich,\"y,\r\nz\"\r\nw30,r30,hall 3,\r\n"
	whole, err := hosts.Read(strings.NewReader(text))
	if err != nil || len(whole) != 3 {
		t.Fatalf("got %+v, %v", whole, err)
	}
	for end := range len(text) {
		rows, _ := hosts.Read(strings.NewReader(text[:end]))
		if diff := cmp.Diff(claimsOf(whole[:len(rows)]), claimsOf(rows)); diff != "" {
			t.Errorf("%q:\n%s", text[:end], diff)
		}
	}
}

func TestABadMappingNamesItsFlag(t *testing.T) {
	for want, change := range map[string]func(*Mapping){
		"<nil>":                  func(*Mapping) {},
		"--prefix is empty":      func(m *Mapping) { m.Prefix = "" },
		"--node-column is empty": func(m *Mapping) { m.NodeColumn = " " },
		"no column is imported":  func(m *Mapping) { m.Labels, m.Annotations = nil, nil },
		"--label: ":              func(m *Mapping) { m.Labels = map[string]string{"kubernetes.io/os": "Rack"} },
		"--annotation a names":   func(m *Mapping) { m.Annotations = map[string]string{"a": ""} },
	} {
		m := hosts
		if change(&m); !strings.Contains(fmt.Sprint(m.Validate()), want) {
			t.Errorf("got %v, want %s", m.Validate(), want)
		}
	}
}
