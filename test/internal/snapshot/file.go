package snapshot

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Write saves the snapshot as lines of JSON: its namespace and time, and then one for each object.
func (s *Snapshot) Write(path string) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	if err := encoder.Encode(s); err != nil {
		return err
	}
	for _, object := range s.objects {
		if err := encoder.Encode(object.Object); err != nil {
			return err
		}
	}
	return os.WriteFile(path, text.Bytes(), 0o644)
}

// Read loads a snapshot as if it had been taken at a given time. Every time in
// it moves by the same whole number of seconds, so pauses and deadlines have as
// long to run as they had, however old the file is.
func Read(path string, takenAt time.Time) (*Snapshot, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	header, objects, _ := bytes.Cut(text, []byte("\n"))
	s := &Snapshot{}
	if err := json.Unmarshal(header, s); err != nil {
		return nil, fmt.Errorf("reading the first line of %s: %w", path, err)
	}
	// Rounded down, so that nothing has happened in the future.
	shift := time.Duration(takenAt.Unix()-s.TakenAt.Unix()-1) * time.Second
	s.TakenAt = s.TakenAt.Add(shift)
	for line := range bytes.Lines(shiftTimes(objects, shift)) {
		var object unstructured.Unstructured
		if err := object.UnmarshalJSON(line); err != nil {
			return nil, fmt.Errorf("reading object %d of %s: %w", len(s.objects)+1, path, err)
		}
		s.objects = append(s.objects, object)
	}
	return s, nil
}

// wholeSeconds is an RFC 3339 time without its fraction and zone, which a shift leaves alone.
var wholeSeconds = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d`)

// shiftTimes works on text, to reach the times in annotations and messages too.
func shiftTimes(text []byte, by time.Duration) []byte {
	const layout = "2006-01-02T15:04:05"
	return wholeSeconds.ReplaceAllFunc(text, func(match []byte) []byte {
		at, err := time.Parse(layout, string(match))
		if err != nil {
			return match
		}
		return at.Add(by).AppendFormat(nil, layout)
	})
}
