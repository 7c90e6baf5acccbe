"""Pages that look across entries: a round's results, an author's record, and the champions."""

from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from ledger import champions, exports, records
from ledger.models import Generation, Round
from ledger.pages.access import public


@public
def round_page(request: HttpRequest, number: int) -> HttpResponse:
    found = get_object_or_404(Round, number=number)
    return render(request, "round.html", {"round": found, "results": records.round_results(number)})


@public
def author(request: HttpRequest, name: str) -> HttpResponse:
    record = records.track_record(name)
    return render(request, "author.html", record | {"claimed": sum(record["claims"].values())})


@public
def champion_list(request: HttpRequest) -> HttpResponse:
    generations = Generation.objects.select_related("base", "entry").order_by(
        "base__name", "-number"
    )
    current = {g.base_id: g for g in reversed(generations) if not g.reverted_at}
    return render(
        request, "champions.html", {"generations": generations, "current": [*current.values()]}
    )


@public
def download(request: HttpRequest, number: int) -> FileResponse:
    name, files = f"generation-{number}", exports.champion_files(champions.find_generation(number))
    return FileResponse(exports.zipped(files, name), as_attachment=True, filename=f"{name}.zip")
