from django.contrib.auth.models import AbstractBaseUser, BaseUserManager
from django.core.validators import RegexValidator
from django.db import models


class Role(models.IntegerChoices):
    """Each role can do all that the ones before it can."""

    READER = 1, "reader"
    AUTHOR = 2, "author"
    REVIEWER = 3, "reviewer"
    OPERATOR = 4, "operator"


class Members(BaseUserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> "User":
        return self.get(username=(username or "").lower())


class User(AbstractBaseUser):
    username = models.CharField(
        max_length=40,
        unique=True,
        validators=[
            RegexValidator(
                r"\A[a-z0-9][a-z0-9._-]*\Z", "Use lower-case letters, digits, '.', '_' and '-'."
            )
        ],
    )
    role = models.IntegerField(choices=Role, default=Role.AUTHOR)
    is_active = models.BooleanField(default=True)

    USERNAME_FIELD = "username"
    objects = Members()

    @property
    def is_author(self) -> bool:
        return self.role >= Role.AUTHOR

    @property
    def is_reviewer(self) -> bool:
        return self.role >= Role.REVIEWER

    @property
    def is_operator(self) -> bool:
        return self.role >= Role.OPERATOR


class SignInLink(models.Model):
    """Only the hash of the link's secret is kept."""

    user = models.ForeignKey(User, models.CASCADE)
    secret_hash = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()
