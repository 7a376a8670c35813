// Package shape holds the source to the rules of docs/reference/architecture.md that no linter has.
package shape

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tickmux/tickmux/internal/venue/drivers"
)

var positions = token.NewFileSet()

func isTest(name string) bool { return strings.HasSuffix(name, "_test.go") }

// source returns the repository's Go files, by their paths.
func source(t *testing.T) map[string]*ast.File {
	repository := os.DirFS("../../..")
	files := map[string]*ast.File{}
	err := fs.WalkDir(repository, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") {
			return err
		}
		text, err := fs.ReadFile(repository, name)
		if err != nil {
			return err
		}
		files[name], err = parser.ParseFile(positions, name, text, parser.SkipObjectResolution)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// find returns where the nodes that match are, in order.
func find(files map[string]*ast.File, match func(ast.Node) bool) (places []string) {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		for node := range ast.Preorder(files[name]) {
			if match(node) {
				places = append(places, positions.Position(node.Pos()).String())
			}
		}
	}
	return places
}

// actsInHeader matches an if or switch whose header does more than declare.
func actsInHeader(node ast.Node) bool {
	var first ast.Stmt
	switch node := node.(type) {
	case *ast.IfStmt:
		first = node.Init
	case *ast.SwitchStmt:
		first = node.Init
	case *ast.TypeSwitchStmt:
		first = node.Init
	}
	assignment, assigns := first.(*ast.AssignStmt)
	declares := assigns && assignment.Tok == token.DEFINE
	return first != nil && !declares
}

// assignsSeveral matches `a, b = x, y`, which only a swap needs.
func assignsSeveral(node ast.Node) bool {
	assignment, ok := node.(*ast.AssignStmt)
	return ok && assignment.Tok == token.ASSIGN && len(assignment.Rhs) > 1
}

func TestAStatementDoesOneThing(t *testing.T) {
	files := source(t)
	if places := find(files, actsInHeader); len(places) > 0 {
		t.Errorf("act first, then test, in:\n%s", strings.Join(places, "\n"))
	}
	const swapsMax = 20
	maps.DeleteFunc(files, func(name string, _ *ast.File) bool { return isTest(name) })
	if places := find(files, assignsSeveral); len(places) > swapsMax {
		t.Errorf("%d assignments have several right-hand sides, and %d may:\n%s", len(places), swapsMax, strings.Join(places, "\n"))
	}
}

// names matches an identifier or a string that holds word.
func names(word string) func(ast.Node) bool {
	upper := strings.ToUpper(word)
	spellings := regexp.MustCompile(word + "|" + upper + "|" + upper[:1] + word[1:])
	return func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.Ident:
			return spellings.MatchString(node.Name)
		case *ast.BasicLit:
			return spellings.MatchString(node.Value)
		}
		return false
	}
}

func TestABrokerStaysInItsFolder(t *testing.T) {
	naming := map[string]bool{}
	for name, file := range source(t) {
		if isTest(name) || strings.HasPrefix(name, "internal/testkit/") || strings.HasPrefix(name, "bench/") {
			continue
		}
		for _, d := range drivers.All {
			ownFolder := slices.Contains(strings.Split(path.Dir(name), "/"), d.Name)
			if !ownFolder && len(find(map[string]*ast.File{name: file}, names(d.Name))) > 0 {
				naming[name] = true
			}
		}
	}
	if len(naming) > 4 {
		t.Errorf("four files may name a venue outside its folder, but these do: %v", slices.Sorted(maps.Keys(naming)))
	}
}
