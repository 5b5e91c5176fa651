package journal

import (
	"archive/zip"
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"pgregory.net/rapid"

	"github.com/proofcage/proofcage/loop/event"
)

func wantDamage(t testing.TB, err error, entry int64, text string) {
	t.Helper()
	if damage, ok := errors.AsType[*Damage](err); !ok || damage.Entry != entry || !strings.Contains(damage.Reason, text) {
		t.Fatalf("got %v, want damage at entry %d with %q", err, entry, text)
	}
}

func TestAnyChangedByteOfAFinishedRecordIsCaught(t *testing.T) {
	s := finished(t)
	paths := []string{headPath(s.state, s.ID())}
	s.ok(filepath.Walk(s.dir(), func(path string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			paths = append(paths, path)
		}
		return err
	}))
	rapid.Check(t, func(rt *rapid.T) {
		for _, path := range paths {
			original := must(os.ReadFile(path))
			at, other := rapid.IntRange(0, len(original)-1).Draw(rt, "offset"), rapid.ByteRange(1, 255).Draw(rt, "bits")
			changed := slices.Clone(original)
			switch rapid.SampledFrom([]string{"replace", "insert", "remove", "cut", "append"}).Draw(rt, "edit") {
			case "replace":
				changed[at] ^= other
			case "insert":
				changed = slices.Insert(changed, at, other)
			case "remove":
				changed = slices.Delete(changed, at, at+1)
			case "cut":
				changed = changed[:at]
			case "append":
				changed = append(changed, other)
			}
			s.ok(os.WriteFile(path, changed, 0o600))
			_, err := s.verify()
			s.ok(os.WriteFile(path, original, 0o600))
			if _, ok := errors.AsType[*Damage](err); !ok {
				rt.Fatalf("%s: %v", path, err)
			}
		}
	})
	must(s.verify())
}

func TestEveryByteOfTheLogIsBlamedOnItsOwnEntry(t *testing.T) {
	s := finished(t)
	r := localRecord(s.state, s.ID(), publicHalf(s.key))
	log := must(os.ReadFile(s.path(logName)))
	r.files = fstest.MapFS{logName: {Data: log}, signaturesName: {Data: must(os.ReadFile(s.path(signaturesName)))}}
	for at := range log {
		entry := int64(bytes.Count(log[:at], []byte("\n")) + 1)
		log[at] ^= 1
		_, err := r.check(false)
		log[at] ^= 1
		wantDamage(t, err, entry, "")
	}
}

// rechain makes the links of an edited log hold again.
func rechain(lines [][]byte) [][]byte {
	for i := range lines {
		var e event.Event
		_ = json.Unmarshal(lines[i], &e)
		if e.Seq = int64(i + 1); i > 0 {
			e.Prev = digest(lines[i-1])
		}
		var line bytes.Buffer
		encoder := json.NewEncoder(&line)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(e)
		lines[i] = line.Bytes()
	}
	return lines
}

func TestVerifyNamesTheFirstBadEntry(t *testing.T) {
	type lines = [][]byte
	editLog := func(edit func(lines) lines) func(session) { return func(s session) { s.editLines(logName, edit) } }
	output := "blobs/" + digest([]byte("output of two"))
	for name, c := range map[string]struct {
		harm  func(session)
		entry int64
		text  string
	}{
		"removed":       {editLog(func(l lines) lines { return slices.Delete(l, 2, 3) }), 3, "removed"},
		"first removed": {editLog(func(l lines) lines { return l[1:] }), 1, "removed"},
		"reordered":     {editLog(func(l lines) lines { l[5], l[6] = l[6], l[5]; return l }), 6, "moved"},
		"repeated":      {editLog(func(l lines) lines { return slices.Insert(l, 3, l[2]) }), 4, "moved"},
		"emptied":       {editLog(func(lines) lines { return nil }), 1, "cut off"},
		"extended":      {editLog(func(l lines) lines { return rechain(append(l, l[2])) }), 11, "after the record was closed"},
		"rebuilt": {editLog(func(l lines) lines {
			l[6] = bytes.Replace(l[6], []byte("<b>"), []byte("<i>"), 1)
			return rechain(l)
		}), 9, "signature: it was changed, or the chain was rebuilt from entry 6"},
		"cut with its signatures": {func(s session) {
			s.editLines(logName, func(l lines) lines { return l[:5] })
			s.editLines(signaturesName, func(l lines) lines { return l[:2] })
		}, 6, "cut off"},
		"a signature removed": {func(s session) { s.editLines(signaturesName, func(l lines) lines { return slices.Delete(l, 1, 2) }) }, 0, "signature 2"},
		"head removed":        {func(s session) { s.ok(os.Remove(headPath(s.state, s.ID()))) }, 0, "latest head is missing"},
		"log removed":         {func(s session) { s.ok(os.Remove(s.path(logName))) }, 0, "cannot be read"},
		"output changed":      {func(s session) { s.ok(os.WriteFile(s.path(output), nil, 0o600)) }, 8, "was changed"},
		"output removed":      {func(s session) { s.ok(os.Remove(s.path(output))) }, 8, "is missing"},
		"artifact removed":    {func(s session) { s.ok(os.Remove(s.path("artifacts/one.png"))) }, 0, "one.png"},
		"artifact added":      {func(s session) { s.ok(os.WriteFile(s.path("artifacts/x"), nil, 0o600)) }, 0, "was added"},
		"another key":         {func(s session) { s.ok(os.Remove(keyPath(s.state))); must(LocalKey(s.state)) }, 0, "another key"},
		"another session's": {func(s session) {
			other := start(t, s.state)
			s.ok(errors.Join(other.Close(), os.RemoveAll(s.dir()), os.Rename(other.dir(), s.dir())))
		}, 0, "belongs to session"},
	} {
		t.Run(name, func(t *testing.T) {
			s := finished(t)
			c.harm(s)
			_, err := s.verify()
			wantDamage(t, err, c.entry, c.text)
		})
	}
}

func TestVerifyOfARunningSessionFindsNoDamage(t *testing.T) {
	s := start(t, t.TempDir())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for i := range 40 {
			s.turn(fmt.Sprint(i))
		}
		s.ok(s.Close())
	}()
	for running := true; running; {
		select {
		case <-done:
			running = false
		default:
		}
		if _, err := Verify(s.state, s.id, nil); err != nil {
			t.Error(err)
		}
	}
}

func (s session) export() (bundle string, key *PublicKey) {
	bundle = filepath.Join(s.TempDir(), "bundle.zip")
	file := must(os.Create(bundle))
	s.ok(errors.Join(Export(file, s.state, must(s.verify())), file.Close()))
	return bundle, new(must(LocalKey(s.state)))
}

func TestABundleIsCheckedWithThePublicKeyAlone(t *testing.T) {
	s := finished(t)
	bundle, key := s.export()
	elsewhere := t.TempDir()
	if report := must(VerifyBundle(elsewhere, bundle, key)); report != must(s.verify()) {
		t.Fatalf("%+v", report)
	}
	_, err := VerifyBundle(elsewhere, bundle, nil)
	wantError(t, err, "--key")
	_, err = VerifyBundle(elsewhere, bundle, new(must(LocalKey(elsewhere))))
	wantDamage(t, err, 0, "names the key")
}

func TestAChangedBundleIsCaught(t *testing.T) {
	bundle, key := finished(t).export()
	original := must(zip.OpenReader(bundle))
	defer original.Close()
	rewrite := func(without string, with map[string]string) error {
		path := filepath.Join(t.TempDir(), "changed.zip")
		file := must(os.Create(path))
		w := zip.NewWriter(file)
		for _, member := range original.File {
			if member.Name != without {
				must(0, w.Copy(member))
			}
		}
		for name, content := range with {
			must(must(w.Create(name)).Write([]byte(content)))
		}
		must(0, errors.Join(w.Close(), file.Close()))
		_, err := VerifyBundle("", path, key)
		return err
	}
	must(0, rewrite("", nil))
	changes := []error{rewrite("", map[string]string{"../outside": ""}), rewrite("", map[string]string{"receipt.md": "verified"})}
	for _, member := range original.File {
		other := map[string]string{member.Name: "other\n"}
		changes = append(changes, rewrite(member.Name, nil), rewrite(member.Name, other), rewrite("", other))
	}
	for i, err := range changes {
		if _, ok := errors.AsType[*Damage](err); !ok {
			t.Errorf("change %d: %v", i, err)
		}
	}
}

// These are the vectors of docs/log-format.md. testdata/state-1 must stay valid.
const (
	vectorID  = "0123456789ab"
	vectorKey = "ed25519:03a107bff3ce10be1d70dd18e74bc09967e4d6309ba50d5f1ddc8664125531b8"
)

func writeVector(t testing.TB) session {
	seed := make([]byte, ed25519.SeedSize)
	for i := range seed {
		seed[i] = byte(i)
	}
	state := t.TempDir()
	s := session{t, &Writer{stateDir: state, id: vectorID}, state}
	s.ok(os.MkdirAll(filepath.Dir(keyPath(state)), 0o700))
	s.ok(os.WriteFile(keyPath(state), fmt.Appendf(nil, "%s%x\n", secretPrefix, seed), 0o600))
	s.ok(s.create())
	at := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	s.add(
		event.Event{Type: event.SessionStart, Time: at, Session: vectorID},
		event.Event{Type: event.CallEnded, Time: at, Output: must(s.PutBlob([]byte("hello\n")))},
	)
	s.ok(s.Close())
	return s
}

func TestTheVectorsOfFormatOneAreWrittenReadAndDocumented(t *testing.T) {
	report, err := Verify("testdata/state-1", vectorID, new(must(ParsePublicKey(vectorKey))))
	if err != nil || report.Signed != 2 || !report.Closed {
		t.Fatalf("%+v, %v", report, err)
	}
	s := writeVector(t)
	docs := string(must(os.ReadFile("../../docs/log-format.md")))
	for _, name := range []string{logName, signaturesName} {
		sample := string(must(os.ReadFile(filepath.Join(recordDir("testdata/state-1", vectorID), name))))
		if written := string(must(os.ReadFile(s.path(name)))); written != sample || !strings.Contains(docs, sample) {
			t.Errorf("%s is written as\n%sbut the sample, which the docs must quote, is\n%s", name, written, sample)
		}
	}
}

func TestTheKeyAndABundleOfFormatOneAreRead(t *testing.T) {
	if key := must(chooseKey("testdata/state-1", nil)); key.String() != vectorKey {
		t.Fatalf("the sample key is %s", key)
	}
	report, err := VerifyBundle("testdata/state-1", "testdata/bundle-1.zip", nil)
	if err != nil || report.Session != vectorID || report.Signed != 2 || !report.Closed {
		t.Fatalf("%+v, %v", report, err)
	}
}

func TestALogOfALaterFormatIsRefusedByName(t *testing.T) {
	s := finished(t)
	s.editLines(logName, func([][]byte) [][]byte { return [][]byte{[]byte(`{"seq":1,"format":2}` + "\n")} })
	for _, err := range Read(s.state, s.ID(), 0) {
		wantError(t, err, "use a newer one")
	}
	_, err := s.verify()
	wantError(t, err, "use a newer one")
}

func FuzzReader(f *testing.F) {
	s := writeVector(f)
	r := localRecord(s.state, vectorID, publicHalf(s.key))
	log, signatures := must(os.ReadFile(s.path(logName))), must(os.ReadFile(s.path(signaturesName)))
	f.Add(log, signatures)
	f.Add([]byte(`{"type":"answer","answer":{"ask":"a"},"verdict":{"layers":[{}]},"undo":{"steps":[1]}}`+"\n{"), []byte(headMagic+" x 1 - - open 00\n"))
	f.Fuzz(func(t *testing.T, otherLog, otherSignatures []byte) {
		var folded receipt
		for e := range decode(bytes.NewReader(otherLog), vectorID, 0) {
			folded.add(e)
		}
		folded.markdown(Report{})
		r.files = fstest.MapFS{logName: {Data: otherLog}, signaturesName: {Data: otherSignatures}}
		_, err := r.check(false)
		if same := bytes.Equal(otherLog, log) && bytes.Equal(otherSignatures, signatures); same != (err == nil) {
			t.Fatalf("the same record: %v, but the check says %v", same, err)
		}
	})
}

// BenchmarkVerifyAMillionEvents compares the cost of an entry, and the heap, in a
// log of a million with one of a hundred thousand.
func BenchmarkVerifyAMillionEvents(b *testing.B) {
	write := func(entries int) session {
		s := start(b, b.TempDir())
		for i := 1; i < entries; i++ {
			s.add(event.Event{Type: event.Reply, Text: fmt.Sprintf("%0150d", i)})
			if i%5000 == 0 {
				s.ok(s.Sign())
			}
		}
		s.ok(s.Close())
		return s
	}
	measure := func(s session) (perEntry, peakHeap float64) {
		runtime.GC()
		began, done := time.Now(), make(chan Report)
		go func() { done <- must(s.verify()) }()
		for tick := time.Tick(10 * time.Millisecond); ; {
			select {
			case report := <-done:
				return float64(time.Since(began)) / float64(report.Signed), peakHeap
			case <-tick:
				var stats runtime.MemStats
				runtime.ReadMemStats(&stats)
				peakHeap = max(peakHeap, float64(stats.HeapInuse))
			}
		}
	}
	small, large := write(100_000), write(1_000_000)
	for b.Loop() {
		before, smallHeap := measure(small)
		perEntry, largeHeap := measure(large)
		after, _ := measure(small)
		b.ReportMetric(2*perEntry/(before+after), "x-time-per-entry")
		b.ReportMetric(largeHeap/smallHeap, "x-heap")
		b.ReportMetric(largeHeap/(1<<20), "MiB-heap")
		b.ReportMetric(perEntry, "ns/entry")
	}
}
