from django.contrib.auth.views import LoginView, LogoutView
from django.urls import path

from ledger.models import Dataset, EvaluationSet
from ledger.pages import accounts, drafts, entries, materials

urlpatterns = [
    path("", entries.entry_list, name="entries"),
    path("sign-in/", LoginView.as_view(template_name="sign_in.html"), name="sign-in"),
    path("sign-in/<slug:secret>/", accounts.follow_link, name="sign-in-link"),
    path("sign-out/", LogoutView.as_view(), name="sign-out"),
    path("account/", accounts.account, name="account"),
    path("data/", materials.data, name="data"),
    path("data/episodes/<int:pk>/", materials.download, {"model": Dataset}, name="episodes-file"),
    path("data/tasks/<int:pk>/", materials.download, {"model": EvaluationSet}, name="tasks-file"),
    path("models/", materials.bases, name="models"),
    path("drafts/new/", drafts.edit, name="new-draft"),
    path("drafts/check-recipe/", drafts.check_recipe, name="check-recipe"),
    path("drafts/check-prediction/", drafts.check_prediction, name="check-prediction"),
    path("drafts/claim/", drafts.claim_row, name="claim-row"),
    path("entries/<slug:slug>/", entries.evidence, name="entry"),
    path("entries/<slug:slug>/edit/", drafts.edit, name="draft"),
    path("entries/<slug:slug>/build/", drafts.build_panel, name="build-panel"),
    path("entries/<slug:slug>/file/", drafts.file, name="file"),
    path("entries/<slug:slug>/park/", entries.park, name="park"),
    path("entries/<slug:slug>/resubmit/", entries.resubmit, name="resubmit"),
    path("entries/<slug:slug>/screen/", entries.screen, name="screen"),
    path("entries/<slug:slug>/progress/", entries.progress, name="progress"),
    path("entries/<slug:slug>/arms/<slug:arm>.zip", entries.download, name="arm"),
]
